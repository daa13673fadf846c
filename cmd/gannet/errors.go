package main

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"
)

// errAllSaid fails a command that has printed all that there is to say.
var errAllSaid = errors.New("failed")

// urlPassword finds a password even in a URL that does not parse.
var urlPassword = regexp.MustCompile(`^(?:.*?://)?[^:]*(:.+@)`)

// addressAsSubject finds the refusal of a subject that looks like a broker's address.
var addressAsSubject = regexp.MustCompile(`invalid subject: "[^"]*:`)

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

// explainUsage rewords Kong's errors for the common mistakes, which have no types.
func explainUsage(err error, args []string) error {
	var command string
	if failure, ok := errors.AsType[*kong.ParseError](err); ok && failure.Context != nil {
		command = failure.Context.Command()
	}
	says := func(start string) bool { return strings.HasPrefix(err.Error(), start) }
	stray := says("unexpected argument")
	putsLink := strings.HasPrefix(command, "link add") || strings.HasPrefix(command, "link set")
	switch takesPassword := strings.HasPrefix(command, "user add") || strings.HasPrefix(command, "user set"); {
	case takesPassword && (stray || says("--password-stdin:") || says("--ask-password:")):
		return errors.New("there is an argument too many, which is not shown as it may be a password; give a password on stdin with --password-stdin, and repeat a flag for each rule")
	case strings.HasPrefix(command, "link ") && (stray && command != "link list" || says("--remote-password-stdin:")):
		return errors.New("there is an argument too many, which is not shown as it may be a password; quote patterns, name another broker with --remote URL, and give its password on stdin")
	case strings.HasPrefix(command, "link ") && addressAsSubject.MatchString(err.Error()):
		return withHint(err, "both ends are subjects, and another broker is named with --remote HOST:PORT")
	case putsLink && errors.Is(err, errNeedsTLS) && slices.ContainsFunc(args, usesTLS):
		return withHint(err, "it goes with -s, and --remote takes --remote-ca, --remote-cert and --remote-key")
	case command == "" && says("unknown flag") && strings.HasPrefix(args[0], "-"):
		return errors.New("flags go after the command, as in 'gannet sub SUBJECT -s URL'")
	case command == "serve" && stray:
		return withHint(err, "name a configuration file with --config")
	case strings.HasPrefix(command, "config check") && says("unknown flag"):
		return withHint(err, "this command takes the file as its argument, and other settings as GANNET_* variables")
	}
	return err
}
