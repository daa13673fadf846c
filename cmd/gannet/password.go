package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"golang.org/x/term"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/internal/textfile"
)

// newPassword asks on a terminal, and reads any other stdin only if that was requested.
func newPassword(fromStdin bool) (string, error) {
	switch {
	case term.IsTerminal(int(os.Stdin.Fd())):
		return askPasswordTwice()
	case fromStdin:
		return readPassword(os.Stdin)
	}
	return "", errors.New("stdin is not a terminal to ask for a password on; give --password-stdin to read it from there")
}

// knownPassword is for one that is not being chosen, and so is asked for only once.
func knownPassword() (string, error) {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return readPassword(os.Stdin)
	}
	return askPassword()
}

// readPassword takes one line, without its ending or a byte order mark.
func readPassword(input io.Reader) (string, error) {
	const plenty = 16 * codec.MaxNameBytes
	text, err := io.ReadAll(io.LimitReader(input, plenty))
	password := strings.TrimRight(string(textfile.Decode(text)), "\r\n")
	return password, cmp.Or(err, checkPassword(password))
}

func checkPassword(password string) error {
	switch {
	case password == "":
		return errors.New("the password is empty")
	case strings.Contains(password, "\x00"):
		return errors.New("the password holds a zero byte; give it as UTF-8")
	case strings.ContainsAny(password, "\r\n"):
		return errors.New("the password has more than one line")
	}
	return codec.CheckPassword(password)
}

func askPassword() (string, error) {
	password, err := askUnseen("Password: ")
	return password, cmp.Or(err, checkPassword(password))
}

func askPasswordTwice() (string, error) {
	password, err := askPassword()
	if err != nil {
		return "", err
	}
	again, err := askUnseen("Again: ")
	if err == nil && again != password {
		return "", errors.New("the passwords differ; nothing was changed")
	}
	return password, err
}

// askUnseen turns the terminal's echo on again even if a signal comes.
func askUnseen(prompt string) (string, error) {
	stdin := int(os.Stdin.Fd())
	echoing, err := term.GetState(stdin)
	if err != nil {
		return "", err
	}
	interrupted, restoreSignals := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer restoreSignals()
	fmt.Fprint(os.Stderr, prompt)
	defer fmt.Fprintln(os.Stderr)

	// A read cannot be cancelled, so it may be left behind.
	var answer []byte
	answered := make(chan error, 1)
	go func() {
		var err error
		answer, err = term.ReadPassword(stdin)
		answered <- err
	}()
	select {
	case err := <-answered:
		return string(answer), err
	case <-interrupted.Done():
		return "", errors.Join(errInterrupted, term.Restore(stdin, echoing))
	}
}
