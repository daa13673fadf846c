package main

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/gannetmq/gannet/engine"
)

const sampleConfig = `# A broker.
listen = "127.0.0.1:7000"
udp = "off"
outbox = "64MiB"
budget = "1.5 GB"
default-ttl = "7d"
max-connections = 10_000
`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// loadText loads the settings of a broker whose file, gannet.toml, holds text.
func loadText(t *testing.T, text string, args ...string) (*settings, error) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("gannet.toml", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return loadSettings(append(args, "--config=gannet.toml"))
}

func TestAFileMeansTheSameHoweverItIsSaved(t *testing.T) {
	want := must(loadSettings(strings.Fields("--listen 127.0.0.1:7000 --udp off --outbox 67108864 --budget 1500000000 --default-ttl 168h --max-connections 10000"))).config()
	for _, text := range []string{
		sampleConfig,
		"\ufeff" + strings.ReplaceAll(sampleConfig, "\n", "\r\n"),
		must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(sampleConfig)),
		strings.ToUpper(sampleConfig),
		strings.ReplaceAll(sampleConfig, "-", "_"),
		strings.TrimSpace(sampleConfig),
	} {
		if got := must(loadText(t, text)).config(); !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %+v", text, got)
		}
	}
}

func TestAFaultNamesItsLine(t *testing.T) {
	for text, want := range map[string]string{
		`outbx = "1MiB"`:                       `:2: unknown key "outbx"; did you mean "outbox"?`,
		`license = "a"`:                        `:2: unknown key "license"; did you mean "licence"?`,
		`tls.cert = "a"`:                       `:2: unknown key "tls.cert"; did you mean "tls-cert"?`,
		`colour = 1`:                           `:2: unknown key "colour"; the keys are`,
		`[tls]`:                                `:2: [tls] begins a table`,
		`outbox = 64MiB`:                       `:2: not TOML`,
		`data = “d”`:                           `:2: not TOML: U+201C`,
		"data = '\xe9'":                        `:2: not TOML: invalid UTF-8`,
		`data = "cut`:                          `:2: not TOML`,
		`licence = [`:                          `:2: not TOML`,
		"loops = 1\nLoops = 2":                 `:3: Loops is set already, on line 2`,
		`ack-timeout = 30`:                     `:2: ack-timeout: 30 is a bare number, and a duration needs a unit`,
		`outbox = "1,5GiB"`:                    `:2: outbox: "1,5GiB" is not a size`,
		`outbox = ["1MiB"]`:                    `:2: outbox: takes one value`,
		`outbox = {}`:                          `:2: outbox: no setting takes a table`,
		`udp = true`:                           `:2: udp: "true" is none of auto, on, off`,
		`data = true`:                          `:2: data: takes text in quotes`,
		`tls-cert = ""`:                        `:2: tls-cert is empty`,
		`max-connections = 0`:                  `:2: max-connections must be more than 0`,
		`max-connections = 1.5`:                `:2: max-connections: expected a valid`,
		"loops = 1\noutbox = 1":                `:3: outbox: out of range`,
		"budget='4GB'\noutbox='1GB'\nloops=99": `:4: loops: out of range`,
		"budget='2GB'\nloops=1\noutbox='3GB'":  `:4: outbox and gannet.toml:2: budget: out of range`,
		"data = 'd'\ntransient = true":         `:2: data and gannet.toml:3: transient: give one, not both`,
		`licence-key = "k"`:                    `:2: licence-key: there is no licence`,
		`mqtt = "1883"`:                        `:2: mqtt must be HOST:PORT, as in 127.0.0.1:1883`,
		`mqtt = 1883`:                          `:2: mqtt: takes text in quotes`,
		`mqtt-ws = "ws://localhost"`:           `:2: mqtt-ws must be HOST:PORT, as in 127.0.0.1:8083`,
		`mqtt-ws-origin = "*"`:                 `:2: mqtt-ws-origin: there is no port for web pages`,
		`mqtt-max-keepalive = "0s"`:            `:2: mqtt-max-keepalive must be more than 0`,
	} {
		if _, err := loadText(t, "# first\n"+text); !strings.HasPrefix(fmt.Sprint(err), "gannet.toml"+want) {
			t.Errorf("%q gives %v", text, err)
		}
	}
}

func TestMQTTIsSetAlikeByFlagsFileAndVariables(t *testing.T) {
	want := engine.MQTTConfig{
		Listen: "127.0.0.1:1883", WebSocket: "[::1]:8083", Origins: []string{"https://a.example", "http://b.example:81"}, MaxKeepalive: time.Minute,
	}
	check := func(s *settings, err error) {
		t.Helper()
		if got := must(s, err).config().MQTT; !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v", got)
		}
	}
	check(loadSettings(strings.Fields(
		"--mqtt 127.0.0.1:1883 --mqtt-ws [::1]:8083 --mqtt-ws-origin https://a.example --mqtt-ws-origin http://b.example:81 --mqtt-max-keepalive 1m")))
	check(loadText(t, `mqtt = "127.0.0.1:1883"
		mqtt-ws = "[::1]:8083"
		mqtt-ws-origin = ["https://a.example", "http://b.example:81"]
		mqtt-max-keepalive = "60s"`))
	t.Setenv("GANNET_MQTT", "127.0.0.1:1883")
	t.Setenv("GANNET_MQTT_WS", "[::1]:8083")
	t.Setenv("GANNET_MQTT_WS_ORIGIN", "https://a.example, http://b.example:81")
	t.Setenv("GANNET_MQTT_MAX_KEEPALIVE", "1 min")
	check(loadSettings(nil))
}

func TestOnlyTheDefaultHTTPPortMayBeTaken(t *testing.T) {
	for text, want := range map[string]engine.HTTPConfig{
		`loops = 1`:                 {Listen: engine.DefaultHTTP, IfFree: true},
		`http = "127.0.0.1:7421"`:   {Listen: "127.0.0.1:7421"},
		`http = "Off"`:              {},
		`http-host = ["a", "b.eu"]`: {Listen: engine.DefaultHTTP, Hosts: []string{"a", "b.eu"}, IfFree: true},
	} {
		if got := must(loadText(t, text)).config().HTTP; !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", text, got)
		}
	}
}

func TestTheStrongerSourceChoosesTheStore(t *testing.T) {
	if got := must(loadText(t, `data = "d"`, "--transient")).config().Store; !got.Transient || got.Dir != "" {
		t.Errorf("got %+v", got)
	}
	if got := must(loadText(t, `transient = true`, "--data=d")).config().Store; got.Transient || got.Dir != "d" {
		t.Errorf("got %+v", got)
	}
}

func TestAFileCutAnywhereIsNoticedOrNoLooser(t *testing.T) {
	whole := must(loadText(t, sampleConfig))
	for length := range len(sampleConfig) {
		cut, err := loadText(t, sampleConfig[:length])
		if err != nil || cut.file.checkEnding(whole.file) != nil {
			continue
		}
		if len(cut.file.entries) != len(whole.file.entries) || cut.MaxConnections > whole.MaxConnections {
			t.Errorf("%q passes", sampleConfig[:length])
		}
	}
}

func TestTheReferenceHasEverySettingAndSaysWhichReload(t *testing.T) {
	reference := must(os.ReadFile(filepath.Join("..", "..", "docs", "configuration.md")))
	for _, one := range must(parseSettings(nil)).all {
		row := fmt.Sprintf("(?m)^\\| `%s` \\|[^|]*\\| %s \\|", one.Name, yesOrNo(one.Tag.Has("reload")))
		if !regexp.MustCompile(row).Match(reference) {
			t.Errorf("no row matches %s", row)
		}
	}
}

// Whatever a file holds, an error names it, and the values that are taken read back as they are shown.
func FuzzConfigFile(f *testing.F) {
	for _, seed := range []string{sampleConfig, "licence = ['a', \"b\"]\ntransient = true", "[a.b]\nc = {d = [1]}", "\xff\xfea\x00=\x001\x00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		file, err := parseConfigFile("f.toml", text)
		var s *settings
		if err == nil {
			s = must(parseSettings(nil))
			s.file = file
			err = s.takeFile()
		}
		if err != nil {
			if !strings.HasPrefix(err.Error(), "f.toml") {
				t.Fatal(err)
			}
			return
		}
		for _, e := range file.entries {
			one := s.find(e.name())
			shown := one.texts()
			if err := one.offer(source{rank: fromFlag}, shown); err != nil || !reflect.DeepEqual(one.texts(), shown) {
				t.Fatalf("%s: %q reads back as %q, %v", one.Name, shown, one.texts(), err)
			}
		}
	})
}
