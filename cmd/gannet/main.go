// Gannet is the broker and its command-line clients, in one binary.
// docs/cli.md is the reference.
package main

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/spf13/cobra"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

type commands struct {
	Serve        serveCommand        `cmd:"" help:"Run a broker."`
	Pub          pubCommand          `cmd:"" help:"Publish a message, a file, or each line of stdin."`
	Sub          subCommand          `cmd:"" help:"Subscribe, and print the messages that arrive."`
	Request      requestCommand      `cmd:"" help:"Send a request, or each line of stdin as one, and print the replies."`
	Reply        replyCommand        `cmd:"" help:"Answer requests, and print them."`
	Status       statusCommand       `cmd:"" help:"Show a broker's gauges, and its counts since it started."`
	Top          topCommand          `cmd:"" help:"Watch a broker's rates, its slowest connections and its deepest backlogs."`
	Connection   connectionCommand   `cmd:"" help:"List connections, furthest behind first, and end them."`
	Subscription subscriptionCommand `cmd:"" help:"List the subscriptions of connections."`
	Subject      subjectCommand      `cmd:"" help:"List the subjects that are in use."`
	Event        eventCommand        `cmd:"" help:"Read and follow a broker's log."`
	Topic        topicCommand        `cmd:"" help:"Manage topics, which give subjects settings of their own."`
	Link         linkCommand         `cmd:"" help:"Manage links between subjects, in this broker or to another."`
	Durable      durableCommand      `cmd:"" help:"List, add and remove durable subscriptions."`
	Queue        queueCommand        `cmd:"" help:"Look into queues, and resend dead letters."`
	Retained     retainedCommand     `cmd:"" help:"Show the retained values under a pattern."`
	Purge        purgeCommand        `cmd:"" help:"Remove the stored messages under a pattern."`
	Store        storeCommand        `cmd:"" help:"Show how full the store is, or check and repair a data directory."`
	Cluster      clusterCommand      `cmd:"" help:"Show a cluster, drain and remove its nodes, and make their certificates."`
	Backup       backupCommand       `cmd:"" help:"Copy a running broker's store, users, topics and links into a file."`
	Restore      restoreCommand      `cmd:"" help:"Verify a backup, and make a data directory of it."`
	User         userCommand         `cmd:"" help:"Manage users and what they may do."`
	Namespace    namespaceCommand    `cmd:"" help:"List namespaces, and set their limits."`
	Licence      licenceCommand      `cmd:"" help:"Make keys, sign and read licences, and list those of a broker."`
	Config       configCommand       `cmd:"" help:"Check a broker's settings."`
	Bench        benchCommand        `cmd:"" help:"Measure a broker's throughput and latency."`
	Completion   completionCommand   `cmd:"" help:"Print the script that completes commands and flags in a shell."`
	Version      versionCommand      `cmd:"" help:"Print the versions of Gannet, its protocol and Go."`
}

func main() {
	args := os.Args[1:]
	switch {
	case len(args) == 0:
		args = []string{"--help"}
	case args[0] == "help":
		args = append(args[1:], "--help")
	case args[0] == "--version":
		args[0] = "version"
	case args[0] == cobra.ShellCompRequestCmd:
		exitIfFailed(complete(args), args)
		return
	}
	command, err := new(commands).parse(args)
	if err != nil {
		fmt.Fprintf(os.Stderr, "gannet: %s (see --help)\n", errorLine(explainUsage(err, args), args))
		os.Exit(exitUsage)
	}
	exitIfFailed(command.Run(), args)
}

func exitIfFailed(err error, args []string) {
	if err != nil {
		if !errors.Is(err, errAllSaid) {
			fmt.Fprintf(os.Stderr, "gannet: %s\n", errorLine(err, args))
		}
		os.Exit(exitFailure)
	}
}

func (c *commands) parse(args []string) (*kong.Context, error) {
	return c.parser(onlyCommand(args[0])).Parse(args)
}

func (c *commands) parser(options ...kong.Option) *kong.Kong {
	return kong.Must(c, append(options,
		kong.Name("gannet"),
		kong.Description("Gannet is a message broker. Try 'gannet serve', \"gannet sub 'md.>'\" and 'gannet pub md.AAPL 187.20' in three terminals."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		verbatimStrings(), humanDurations(),
		serveDefaults(), connectionDefaults(), messageDefaults(), peekDefaults(), benchDefaults(),
	)...)
}

// onlyCommand spares Kong the flags of all other commands, which would take most of
// the time that a short one runs. If there is none of that name, it leaves out nothing.
func onlyCommand(name string) kong.Option {
	var others []string
	all := reflect.TypeFor[commands]()
	for field := range all.Fields() {
		if strings.ToLower(field.Name) != name {
			others = append(others, field.Name)
		}
	}
	if len(others) == all.NumField() {
		return kong.IgnoreFields()
	}
	return kong.IgnoreFields(`^commands\.(` + strings.Join(others, "|") + `)$`)
}
