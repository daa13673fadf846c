package main

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/gannetmq/gannet/engine"
)

type restoreCommand struct {
	File    string  `arg:"" placeholder:"FILE" help:"The backup, or - for stdin."`
	Data    dataDir `required:"" placeholder:"DIR" help:"The data directory to make. If it exists, it must be empty."`
	KeyFile string  `placeholder:"FILE" help:"The keys that the broker was given, if the store is encrypted."`
}

func (*restoreCommand) Help() string {
	return `Verifies all of the backup and the store in it before anything appears in the directory. Run it as the user that the broker runs as.

Examples:

	gannet restore gannet.tar --data /var/lib/gannet
	zstd -dc gannet.tar.zst | gannet restore - --data restored --key-file gannet.key`
}

func (c *restoreCommand) Run() (err error) {
	source := os.Stdin
	if c.File != standardStream {
		if source, err = os.Open(c.File); err != nil {
			return err
		}
		defer source.Close() //nolint:errcheck // only read
	} else if term.IsTerminal(int(source.Fd())) {
		return errors.New("stdin is a terminal: redirect it, or name a file")
	}
	show, erase := newByteProgress(os.Stderr, "restoring and checking")
	ctx := untilInterrupted()
	report, err := engine.Restore(ctx, interruptible(ctx, source), engine.StoreConfig{Dir: string(c.Data), KeyFile: c.KeyFile}, show)
	erase()
	switch {
	case errors.Is(err, engine.ErrBackupDamaged), errors.Is(err, engine.ErrBackupOfDamage):
		return withHint(err, "nothing was changed; if there is no better backup, unpack this one with 'tar -x --ignore-zeros', and run 'gannet store repair' on that")
	case err != nil:
		return explainInterruption(err)
	}
	next := ""
	if report.Partitions > 0 {
		next = "; they are a cluster's, so start its first node on them, with --cluster"
	}
	note("%s: %s and %s, as of %s%s", c.Data, messages(report.Messages), counted(report.Durables, "durable subscription"), report.Created.Format(time.RFC3339), next)
	return nil
}

// interruptible keeps a silent pipe from holding up a read once the context has ended.
func interruptible(ctx context.Context, source *os.File) io.Reader {
	if info, err := source.Stat(); err == nil && info.Mode().IsRegular() { // which never waits, and is spared a copy
		return source
	}
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.Copy(w, source)
		w.CloseWithError(err)
	}()
	return r
}

func explainInterruption(err error) error {
	if errors.Is(err, context.Canceled) {
		return errors.New("interrupted; nothing was changed")
	}
	return err
}
