package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"
)

// consentFlag is for the commands that destroy something.
type consentFlag struct {
	Yes bool `short:"y" help:"Do not ask first."`
}

// ask returns nil if the user agrees to an action, such as "remove this".
func (f consentFlag) ask(action string) error {
	if f.Yes {
		return nil
	}
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return fmt.Errorf("this would %s, and stdin is not a terminal to ask on; give --yes to go ahead", action)
	}
	fmt.Fprintf(os.Stderr, "This will %s. Go ahead? [y/N] ", printable(action))
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer is a no
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("nothing was changed")
	}
	return nil
}
