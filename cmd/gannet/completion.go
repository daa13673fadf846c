package main

import (
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/spf13/cobra"
)

// Kong parses the command line, and has no completion. So its model is copied into
// Cobra's, which writes the scripts and answers the questions that they ask.

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (*completionCommand) Help() string {
	return `The script asks the gannet that is installed, so it stays right after an upgrade. It never contacts a broker.

Examples:

	source <(gannet completion bash)
	gannet completion zsh > "$fpath[1]/_gannet"
	gannet completion fish > ~/.config/fish/completions/gannet.fish`
}

func (c *completionCommand) Run(command *kong.Context) error {
	switch root := (&cobra.Command{Use: command.Model.Name}); c.Shell {
	case "bash":
		return root.GenBashCompletionV2(os.Stdout, true)
	case "zsh":
		return root.GenZshCompletion(os.Stdout)
	default:
		return root.GenFishCompletion(os.Stdout, true)
	}
}

// complete answers a script, whose arguments are cobra.ShellCompRequestCmd and the words so far.
func complete(args []string) error {
	root := completer(new(commands).parser().Model.Node)
	root.SetArgs(args)
	return root.Execute()
}

func completer(node *kong.Node) *cobra.Command {
	command := &cobra.Command{Use: node.Name, Aliases: node.Aliases, Short: node.Help, Run: func(*cobra.Command, []string) {}}
	for _, child := range node.Children {
		command.AddCommand(completer(child))
	}
	for _, flag := range node.Flags {
		addFlag(command, flag)
	}
	command.ValidArgsFunction = func(_ *cobra.Command, before []string, word string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(before) >= len(node.Positional) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		argument := node.Positional[len(before)]
		return values(argument, strings.ToUpper(argument.Name), word)
	}
	return command
}

func addFlag(command *cobra.Command, flag *kong.Flag) {
	flags, short := command.Flags(), strings.Trim(string(flag.Short), "\x00")
	switch {
	case flag.IsBool():
		flags.BoolP(flag.Name, short, false, flag.Help)
		if flag.Tag.Negatable != "" {
			flags.Bool("no-"+flag.Name, false, "The opposite of --"+flag.Name+".")
		}
		return
	case flag.IsSlice():
		flags.StringArrayP(flag.Name, short, nil, flag.Help)
	default:
		flags.StringP(flag.Name, short, "", flag.Help)
	}
	_ = command.RegisterFlagCompletionFunc(flag.Name, func(_ *cobra.Command, _ []string, word string) ([]cobra.Completion, cobra.ShellCompDirective) {
		return values(flag.Value, flag.PlaceHolder, word)
	}) // which fails only for a flag that is not there
}

// values completes a word from what the help shows: a path, an enum, or the lower-case choices in a placeholder such as N|none.
func values(value *kong.Value, placeholder, word string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var choices []string
	switch {
	case placeholder == "FILE":
		return nil, cobra.ShellCompDirectiveDefault
	case placeholder == "DIR":
		return nil, cobra.ShellCompDirectiveFilterDirs
	case value.Enum != "":
		choices = value.EnumSlice()
	case strings.Contains(placeholder, "|"):
		choices = strings.Split(placeholder, "|")
	}
	return slices.DeleteFunc(choices, func(choice string) bool {
		return choice != strings.ToLower(choice) || !strings.HasPrefix(choice, word)
	}), cobra.ShellCompDirectiveNoFileComp
}
