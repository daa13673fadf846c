package engine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/backup"
	"github.com/gannetmq/gannet/engine/internal/disk"
)

// backupPatience is how long a backup waits for its client to ask for the next part.
const backupPatience = time.Minute

var (
	errNoBackup       = codec.Errorf(codec.CodeNotFound, "this connection has no such backup under way")
	errBackupEnded    = codec.Errorf(codec.CodeNotFound, "its client has given the backup up")
	errBackupDeserted = codec.Errorf(codec.CodeNotFound, "the backup's client has left")
)

// backups lets one run at a time, which bounds what they cost.
type backups struct {
	mu   sync.Mutex
	last *backupRun
	// patience replaces backupPatience in tests.
	patience time.Duration
}

// backupRun is a goroutine that writes an archive, and pauses until its client asks for each part.
type backupRun struct {
	from requester
	log  *slog.Logger
	// token is that of the request that began it, and reads has those of the requests for parts.
	token uint32
	reads chan uint32

	life context.Context
	end  context.CancelCauseFunc
	// freed is closed once it keeps nothing of the store.
	freed    chan struct{}
	patience time.Duration

	// The goroutine owns these. While it owes an answer, asked is the request's token.
	owes         bool
	asked        uint32
	part, frames []byte
	leftBytes    int64

	// over is the answer to requests once the goroutine has ended. Only the loop touches it.
	over error
}

func (c *conn) manageBackup(request *codec.Admin) {
	var refusal error
	switch run := c.custody.backup; {
	case request.Operation == codec.BeginBackup:
		refusal = c.beginBackup(request.Token)
	case run == nil || run.token != request.Backup:
		refusal = errNoBackup
	case request.Operation == codec.EndBackup:
		run.end(errBackupEnded)
		c.reply(request.Token, nil, nil)
	case run.over != nil:
		refusal = run.over
	case len(run.reads) == cap(run.reads):
		refusal = codec.Errorf(codec.CodeBusy, "%d parts of the backup have been asked for and not yet sent", cap(run.reads))
	default:
		run.reads <- request.Token
	}
	if refusal != nil {
		c.reply(request.Token, nil, refusal)
	}
}

func (c *conn) beginBackup(token uint32) error {
	b := c.loop.broker
	switch {
	case !c.isAdmin(c.grant):
		return c.notAdmin("a backup")
	case b.config.Store.Dir == "":
		return codec.Errorf(codec.CodeUnsupported, "a backup is a copy of the data directory, and this broker has none: it keeps everything in memory")
	}
	b.backups.mu.Lock()
	defer b.backups.mu.Unlock()
	last := b.backups.last
	if last != nil && last.life.Err() == nil {
		return codec.Errorf(codec.CodeBusy, "connection %d is taking a backup, and there is one at a time", last.from.id)
	}
	run := &backupRun{
		from: requester{conn: c, then: c.grant}, log: c.log(), token: token, reads: make(chan uint32, codec.MaxBackupReads),
		freed: make(chan struct{}), patience: cmp.Or(b.backups.patience, backupPatience), owes: true, asked: token,
	}
	run.life, run.end = context.WithCancelCause(b.life)
	b.backups.last, c.custody.backup = run, run
	c.aside(func(context.Context) func() {
		if last != nil {
			<-last.freed
		}
		return run.conclude(run.copy())
	})
	return nil
}

// copy sends all of the archive but its last part.
func (r *backupRun) copy() error {
	defer close(r.freed)
	if r.life.Err() != nil {
		return context.Cause(r.life)
	}
	b := r.from.loop.broker
	if b.isNode() {
		parts, keys, err := b.node.Backup(r.life)
		if err != nil {
			return err
		}
		return r.send(backup.Label{Keys: keys, Partitions: b.partitions}, parts)
	}
	var (
		files *disk.Snapshot
		keys  []disk.KeyID
		err   error
	)
	declared, catalogErr := b.accounts.catalog.Snapshot(func() { files, keys, err = b.courier.Snapshot() })
	if catalogErr != nil {
		return catalogErr
	}
	defer declared.Close()
	if err != nil {
		return err
	}
	defer files.Close()
	return r.send(backup.Label{Keys: keys}, slices.Concat(declared.Parts, files.Parts()))
}

func (r *backupRun) send(label backup.Label, parts []disk.Part) error {
	label.Created = time.Now()
	archive, err := backup.New(label, parts)
	if err != nil {
		return err
	}
	r.log.Info("a backup has begun", "bytes", archive.Bytes)
	r.leftBytes = archive.Bytes
	r.from.loop.broker.onLoop(r.from.loop, func(*loop) { r.answer([]codec.Item{{Backup: &codec.BackupInfo{Bytes: archive.Bytes}}}, nil) })
	return archive.Write(r)
}

// Write sends each part that it fills, but for the last.
func (r *backupRun) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		n := min(len(rest), codec.BackupPartBytes-len(r.part))
		r.part, rest, r.leftBytes = append(r.part, rest[:n]...), rest[n:], r.leftBytes-int64(n)
		if len(r.part) == codec.BackupPartBytes && r.leftBytes > 0 {
			if err := r.awaitRead(); err != nil {
				return 0, err
			}
			r.from.loop.broker.onLoop(r.from.loop, func(*loop) { r.answer(nil, nil) })
		}
	}
	return len(data), nil
}

// awaitRead waits until the client asks for the part, and makes the frames of the answer.
func (r *backupRun) awaitRead() error {
	select {
	case r.asked = <-r.reads:
		r.owes = true
	case <-time.After(r.patience):
		return codec.Errorf(codec.CodeUnfinished, "the backup was given up, as its client took nothing for %v", r.patience)
	case <-r.life.Done():
		return context.Cause(r.life)
	}
	if !r.from.isAdmin() {
		return r.from.notAdmin("a backup")
	}
	r.frames, r.part = codec.Chunk{Token: r.asked, Data: r.part}.Append(r.frames[:0]), r.part[:0]
	return nil
}

// answer is for the loop, while the goroutine waits.
func (r *backupRun) answer(items []codec.Item, refusal error) {
	if c := r.from.conn; r.owes && c.state == open {
		if refusal == nil && len(r.frames) > 0 {
			c.putFrames(r.frames)
		}
		c.reply(r.asked, items, refusal)
	}
	r.owes = false
}

// conclude returns the loop's last step. A client that has had the last part thus finds the way free for another backup.
func (r *backupRun) conclude(err error) func() {
	if err == nil {
		err = r.awaitRead()
	}
	r.end(errNoBackup)
	switch _, coded := errors.AsType[*codec.Error](err); {
	case err == nil:
		r.log.Info("a backup is complete")
	case errors.Is(err, context.Canceled):
		err = codec.Errorf(codec.CodeShuttingDown, "the backup was given up")
	case !coded:
		err = codec.Errorf(codec.CodeDiskFailed, "the backup has failed: %v", err)
	}
	if err != nil {
		r.log.Warn("a backup has ended early", "cause", codec.Coded(err).Cause)
	}
	return func() {
		r.answer(nil, err)
		r.over, r.part, r.frames = cmp.Or(err, errNoBackup), nil, nil
		for len(r.reads) > 0 {
			r.from.reply(<-r.reads, nil, r.over)
		}
	}
}
