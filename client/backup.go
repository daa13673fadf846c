package client

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/gannetmq/gannet/codec"
)

// Backup writes a copy of the broker's store, users, topics and links to w, with all that
// was confirmed before the call. It is for administrators, and engine.Restore reads it.
//
// Progress may be nil. It is first called before anything is written, with the exact size.
// After an error, what was written is no backup. The broker makes one at a time, and gives
// it up if w blocks for a minute.
func (c *Conn) Backup(ctx context.Context, w io.Writer, progress func(doneBytes, totalBytes int64)) error {
	begin, err := c.putOnceLinked(ctx, codec.Admin{Operation: codec.BeginBackup})
	if err != nil {
		return err
	}
	d := download{conn: c, link: begin.link, token: begin.token}
	if err = begin.Wait(ctx); err == nil {
		err = d.copy(ctx, w, begin.items, progress)
	}
	if err != nil {
		d.end()
	}
	return err
}

// download is a backup on its way. It lasts no longer than its link.
type download struct {
	conn *Conn
	link *link
	// token is that of the request that began it.
	token uint32
	// reads has the requests for parts, oldest first.
	reads []*request
}

func (d *download) copy(ctx context.Context, w io.Writer, items []codec.Item, progress func(doneBytes, totalBytes int64)) error {
	if len(items) != 1 || items[0].Backup == nil || items[0].Backup.Bytes <= 0 {
		return codec.Errorf(codec.CodeProtocol, "the broker has not told the size of the backup")
	}
	var spare []byte
	for done, asked, total := int64(0), int64(0), items[0].Backup.Bytes; ; {
		if progress != nil {
			progress(done, total)
		}
		if done == total {
			return nil
		} else if ctx.Err() != nil {
			return ctx.Err()
		}
		for ; asked < total && len(d.reads) < codec.MaxBackupReads; asked, spare = asked+codec.BackupPartBytes, nil {
			if spare == nil {
				spare = make([]byte, 0, codec.BackupPartBytes)
			}
			if err := d.askForPart(spare); err != nil {
				return err
			}
		}
		part, err := d.awaitPart(ctx, min(total-done, codec.BackupPartBytes))
		if err != nil {
			return err
		}
		if _, err := w.Write(part); err != nil {
			return err
		}
		done, spare = done+int64(len(part)), part[:0]
	}
}

func (d *download) askForPart(buffer []byte) error {
	c := d.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.gone != nil || c.link != d.link {
		return cmp.Or(c.gone, fmt.Errorf("%w before the backup had ended", ErrDisconnected))
	}
	r := c.putQuestion(codec.Admin{Operation: codec.ReadBackup, Backup: d.token})
	r.chunks, d.reads = buffer, append(d.reads, r)
	return nil
}

func (d *download) awaitPart(ctx context.Context, size int64) ([]byte, error) {
	r := d.reads[0]
	d.reads = d.reads[1:]
	if err := r.Wait(ctx); err != nil {
		return nil, err
	}
	if int64(len(r.chunks)) != size {
		return nil, codec.Errorf(codec.CodeProtocol, "a part of the backup has %d bytes, and must have %d", len(r.chunks), size)
	}
	return r.chunks, nil
}

// end gives up the backup, if it has begun. It does not wait.
func (d *download) end() {
	c := d.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.gone == nil && c.link == d.link {
		c.putQuestion(codec.Admin{Operation: codec.EndBackup, Backup: d.token})
	}
}

func (c *Conn) chunk(frame codec.Frame) error {
	chunk, err := codec.ParseChunk(frame)
	r := c.requests[chunk.Token]
	switch {
	case err != nil || r == nil:
		return err
	case len(chunk.Data) > cap(r.chunks)-len(r.chunks):
		return codec.Errorf(codec.CodeProtocol, "the broker has sent more of a backup than was asked for")
	}
	r.chunks = append(r.chunks, chunk.Data...)
	return nil
}
