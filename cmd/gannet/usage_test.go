package main

import (
	"strings"
	"testing"
)

func TestAMistakeIsExplainedWithoutItsPassword(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		"topic create _dead.a":                  "the broker's own subjects",
		"topic create a --overflow spill":       "drop, disconnect, block",
		"topic create a --max-deliveries=-1":    "--max-deliveries is -1",
		"topic create a --priority 0":           "--priority is 0, and must be 1 to 15",
		"topic set a --qos 4":                   "--qos is 4, and must be 0 to 3",
		"topic set a --qos high":                "neither a number nor none",
		"topic set a":                           "name a setting",
		"link set a b":                          "name something to change",
		"link set a b --remote mq":              "name something to change",
		"link create a 127.0.0.1:7420":          "with --remote HOST:PORT",
		"link add a":                            `expected "<to>"`,
		"link add a a":                          "needs another broker",
		"link remove a b.*":                     "must have no wildcards",
		"link add a b --cost 4294967296":        "--cost is 4294967296",
		"link add a b --remote=":                "it is empty",
		"link add a b --remote=ann:hush/@mq":    "write / as %2F",
		"link add a ann:hush@mq":                "invalid subject",
		"link add a b --remote mq --remote-ca=": "--remote-ca is empty",

		"link add a b --remote mq --remote-ca ca.pem":               "begins with gannet+tls://",
		"link add a b --remote gannet+tls://mq --tls-ca ca.pem":     "--remote takes --remote-ca",
		"link add a b --remote mq --remote-password-stdin":          "with a user",
		"link add a b --remote ann:hush@mq --remote-password-stdin": "not both",
		"link set a b --remote ann@mq --remote-password-stdin hush": "an argument too many",
		"link set a b --remote ann@mq --remote-password-stdin=hush": "an argument too many",

		"top --interval 1ms":                 "--interval is 1ms, and must be 100ms to 1h",
		"subject list --count 0":             "--count must be more than 0",
		"connection disconnect 0":            "an ID from 'gannet connection list'",
		"subscription list --connection app": "an ID from 'gannet connection list'",
		"cluster remove a:7422":              "a number from the first column",
		"sub a --tail --durable d":           "--tail only watches",
		"sub a --tail --ordered":             "--tail only watches",
		"user add a --admin --viewer":        "can't be used together",
		"user set a --admin --viewer":        "not both",

		"request a.*":                            "invalid subject",
		"request _private.abc":                   "is none",
		"pub _private.abc x":                     "is none",
		"pub a x --also _private.abc":            "is none",
		"sub _private.>":                         "are private addresses",
		"reply _private.>":                       "are private addresses",
		"sub a --idle-expiry 1h":                 "--durable NAME or --retry-count N",
		"pub a x --retain --any":                 "does not go with --any",
		"pub a x --retain --mode non-persistent": "are for persistent messages",
		"pub 1234 x --retain --channel":          "use a subject",
		"sub a --retained --durable d":           "--retained does not go with",
		"sub a --retained --from start":          "--retained does not go with",
		"sub a --retained --retry-count 1":       "--retained does not go with",
		"sub 1234 --retained --channel":          "--retained does not go with",
		"retained a..b":                          "invalid subject",
		"request a b --file f":                   "not both",
		"reply a --count 0":                      "--count must be more than 0",
		"sub a --retry-count -2":                 "-1 for no limit",
		"sub a --retry-count --json":             "-1 for no limit",
		"sub a --retry-count 0 --durable d":      "does not go with --durable",
		"sub a --ordered --durable d --shared":   "does not go with --shared",
	} {
		args := strings.Fields(line)
		_, err := new(commands).parse(args)
		if err == nil {
			t.Errorf("%s: no error", line)
		} else if got := errorLine(explainUsage(err, args), args); !strings.Contains(got, want) || strings.Contains(got, "hush") {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}
