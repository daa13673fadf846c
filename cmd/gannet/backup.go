package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"golang.org/x/term"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/wal"
)

// standardStream names stdin or stdout in place of a file.
const standardStream = "-"

type backupCommand struct {
	File    string      `arg:"" placeholder:"FILE" help:"The file to write, or - for stdout."`
	Consent consentFlag `embed:""`
	Broker  brokerFlag  `embed:""`
}

func (*backupCommand) Help() string {
	return `The backup has all that was confirmed before it began, and the broker goes on meanwhile. It is a tar archive, and appears whole or not at all.
Encrypted messages stay encrypted. Password hashes and the logins of links are not, so only its owner can read the file.

Examples:

	gannet backup gannet.tar
	gannet backup - | zstd > gannet.tar.zst`
}

// AfterApply is called by Kong.
func (c *backupCommand) AfterApply() error {
	if c.File == "" {
		return errors.New("the file's name is empty")
	}
	return nil
}

func (c *backupCommand) Run() error {
	if c.File == standardStream && term.IsTerminal(int(os.Stdout.Fd())) {
		return errors.New("stdout is a terminal: redirect it, or name a file")
	}
	return c.Broker.administer(func(_ context.Context, conn *client.Conn) (err error) {
		var size int64
		download := func(ctx context.Context, to io.Writer) error {
			show, erase := newByteProgress(os.Stderr, "backing up")
			defer erase()
			return conn.Backup(ctx, to, func(doneBytes, totalBytes int64) {
				size = totalBytes
				show(doneBytes, totalBytes)
			})
		}
		name := c.File
		if name == standardStream {
			name, err = "stdout", download(context.Background(), os.Stdout)
		} else {
			err = c.save(download)
		}
		if err == nil {
			note("wrote %v to %s", byteSize(size), name)
		}
		return err
	})
}

// save has the file written under another name, and renames it.
func (c *backupCommand) save(write func(context.Context, io.Writer) error) (err error) {
	old, err := os.Lstat(c.File)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = nil
	case err == nil && !old.Mode().IsRegular():
		err = fmt.Errorf("%s is not a regular file: name one, or give - and redirect stdout", c.File)
	case err == nil:
		err = c.Consent.ask("replace " + c.File)
	}
	if err != nil {
		return err
	}
	ctx, dir := untilInterrupted(), filepath.Dir(c.File)
	file, err := renameio.TempFile(dir, c.File)
	if failure, ok := errors.AsType[*fs.PathError](err); ok { // whose path is not the user's
		return fmt.Errorf("cannot write %s: %w", c.File, failure.Err)
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Cleanup()) }()
	if err := write(ctx, file); err != nil {
		return explainInterruption(err)
	}
	if err := file.Sync(); err != nil { // which takes long, and so comes before the last look
		return err
	}
	if _, err := os.Lstat(c.File); err == nil && old == nil && !c.Consent.Yes {
		return fmt.Errorf("%s has appeared meanwhile, and was not replaced", c.File)
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return wal.Sync(dir)
}
