package main

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
)

// errAnswerIsNo fails a command that has printed all that there is to say.
var errAnswerIsNo = errors.New("no")

// urlPassword finds a password even in a URL that does not parse.
var urlPassword = regexp.MustCompile(`^(?:.*?://)?[^:]*(:.+@)`)

// errorLine is err as one printable line, without the passwords in args. The client never
// quotes one, but a URL that is typed in the wrong place is quoted by whatever
// refuses it.
func errorLine(err error, args []string) string {
	line := err.Error()
	for _, arg := range args {
		if match := urlPassword.FindStringSubmatch(arg); match != nil {
			password := match[1]
			escaped := strings.Trim(strconv.Quote(password), `"`)
			line = strings.NewReplacer(password, ":***@", escaped, ":***@").Replace(line)
		}
	}
	return printable(strings.ReplaceAll(line, "\n", "; "))
}
