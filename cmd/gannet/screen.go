package main

import (
	"bufio"
	"cmp"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/rivo/uniseg"
	"golang.org/x/term"
)

const (
	// The other screen, no cursor, and no wrapping of a line that the terminal takes for wider than we do; and their undoing.
	enterScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l"
	leaveScreen = "\x1b[?7h\x1b[?25h\x1b[?1049l"
	toTop       = "\x1b[H"
	eraseLine   = "\x1b[K"

	bold     = "\x1b[1m"
	alarming = "\x1b[1;31m"
	plain    = "\x1b[m"

	ctrlC = 'C' - '@'
	// These are for a terminal that does not know its size.
	usualWidth, usualHeight = 80, 24
)

// line is printable text, and its style or "".
type line struct{ style, text string }

// clip ends a text that is too wide with a mark, so that no number seems whole that is not.
func clip(text string, width int) string {
	if uniseg.StringWidth(text) <= width {
		return text
	}
	var end int
	for characters := uniseg.NewGraphemes(text); characters.Next() && characters.Width() < width; width -= characters.Width() {
		_, end = characters.Positions()
	}
	return text[:end] + "…"
}

func hasScreen() bool {
	return term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("TERM") != "dumb"
}

// screen is the terminal, taken over until close.
type screen struct {
	resized chan os.Signal
	before  *term.State
}

// openScreen calls quit at q or Ctrl-C, or if the terminal goes away.
func openScreen(quit func()) (s *screen, err error) {
	s = &screen{resized: make(chan os.Signal, 1)}
	if s.before, err = term.MakeRaw(int(os.Stdin.Fd())); err != nil {
		return nil, err
	}
	signal.Notify(s.resized, syscall.SIGWINCH)
	_, _ = os.Stdout.WriteString(enterScreen) // if this fails, so does draw
	go func() {
		defer quit()
		for keys := bufio.NewReader(os.Stdin); ; {
			if key, err := keys.ReadByte(); err != nil || key == 'q' || key == ctrlC {
				return
			}
		}
	}()
	return s, nil
}

// draw replaces all that is shown, in one write.
func (s *screen) draw(frame func(height int) []line) error {
	width, height, err := term.GetSize(int(os.Stdout.Fd()))
	if err != nil {
		return err
	}
	rows := make([]string, cmp.Or(height, usualHeight))
	lines := frame(len(rows))
	for i := range min(len(rows), len(lines)) {
		rows[i] = lines[i].style + clip(lines[i].text, cmp.Or(width, usualWidth)) + plain
	}
	_, err = os.Stdout.WriteString(toTop + eraseLine + strings.Join(rows, "\r\n"+eraseLine))
	return err
}

func (s *screen) close() {
	_, _ = os.Stdout.WriteString(leaveScreen)
	_ = term.Restore(int(os.Stdin.Fd()), s.before) // which fails only if the terminal is gone
}
