package main

import (
	"io"
	"regexp"
	"strings"
	"testing"
)

func TestCompletionFollowsTheHelp(t *testing.T) {
	t.Parallel()
	model, descriptions := new(commands).parser().Model.Node, regexp.MustCompile(`\t.*`)
	// An answer ends with :0 for paths, :16 for directories, or :4 for neither.
	for typed, want := range map[string]string{
		"connection ":                       "disconnect list :4",
		"topic add a --no":                  "--no-discovery --no-hold :4",
		"user set ann -s mq --read a --rea": "--read :4",
		"subject list --js":                 "--json :4",
		"serve --log-level ":                "debug info warn error :4",
		"serve --udp o":                     "on off :4",
		"sub a --from ":                     "start :4",
		"user can ann w":                    "write :4",
		"serve --data ":                     ":16",
		"serve --config ":                   ":0",
		"licence show ":                     ":0",
		"pub a b ":                          ":4",
	} {
		var answer strings.Builder
		root := completer(model)
		root.SetOut(&answer)
		root.SetErr(io.Discard)
		root.SetArgs(strings.Split("__complete "+typed, " "))
		err := root.Execute()
		if got := strings.Join(strings.Fields(descriptions.ReplaceAllString(answer.String(), "")), " "); err != nil || got != want {
			t.Errorf("%q: got %q, %v; want %q", typed, got, err, want)
		}
	}
}
