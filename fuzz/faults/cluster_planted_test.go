//go:build system

package faults

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/gannetmq/gannet/fuzz/rig"
)

var planted = flag.Bool("planted", false, "also build brokers with a bug each, which the cluster's tests must catch")

// bug is an edit that the compiler is given in an overlay. No file of the broker's knows of it.
type bug struct {
	file, right, wrong string
	// test must then fail, with the complaint.
	test, complaint string
}

var bugs = map[string]bug{
	"a leader takes sending for storing": {
		"engine/internal/replica/send.go",
		"g.post(m, Entries, m.Entries)",
		`if n := len(m.Entries); n > 0 && g.tenure != nil && m.Entries[0].GetType() == pb.EntryNormal {
			g.step(&pb.Message{Type: pb.MsgAppResp.Enum(), From: m.To, To: m.From, Term: m.Term, Index: m.Entries[n-1].Index})
		}
		g.post(m, Entries, m.Entries)`,
		"TestClusterStoresOnceWhatWasOnItsWayWhenTheLeaderDied", string(lost),
	},
	"a resend is not recognised": {
		"engine/internal/store/senders.go",
		"if at == len(s.receipts) || s.receipts[at].Sequence > sequence {",
		"if true {",
		"TestClusterStoresOnceWhatWasOnItsWayWhenTheLeaderDied", string(storedTwice),
	},
}

func TestClusterChecksCatchPlantedBugs(t *testing.T) {
	for name, b := range bugs {
		t.Run(name, func(t *testing.T) {
			overlay := b.overlay(t) // which keeps the bug up to date even where it is not built
			if *planted {
				path := filepath.Join(t.TempDir(), "gannet")
				rig.Check(t, build(t.Context(), path, "-overlay", overlay))
				checkFails(t, path, b.test, b.complaint)
			}
		})
	}
}

func TestClusterChecksCatchNodesThatDoNotFsync(t *testing.T) {
	t.Parallel()
	newDisk(t, 16*mib) // or this machine cannot tell
	checkFails(t, binary, "TestClusterKeepsWhatItConfirmedWhenAllNodesLosePower", string(lost), "-no-fsync", "-blackouts=1")
}

// overlay returns the path of a file for go build -overlay.
func (b bug) overlay(t *testing.T) string {
	t.Helper()
	original, err := filepath.Abs(filepath.Join("../..", b.file))
	rig.Check(t, err)
	source := readFile(t, original)
	if count := bytes.Count(source, []byte(b.right)); count != 1 {
		t.Fatalf("%s has %q %d times, not once: plant the bug anew", b.file, b.right, count)
	}
	edited, path := filepath.Join(t.TempDir(), "edited.go"), filepath.Join(t.TempDir(), "overlay.json")
	rig.Check(t, os.WriteFile(edited, bytes.Replace(source, []byte(b.right), []byte(b.wrong), 1), 0o600))
	text, err := json.Marshal(map[string]map[string]string{"Replace": {original: edited}})
	rig.Check(t, err)
	rig.Check(t, os.WriteFile(path, text, 0o600))
	return path
}

// checkFails runs one of these tests against a broker, and checks that it fails for the right reason.
// A broker with a bug can also break down in a way that ends the test before its check, and is then tried again.
func checkFails(t *testing.T, broker, test, complaint string, flags ...string) {
	t.Helper()
	for try := 1; ; try++ {
		run := exec.CommandContext(t.Context(), os.Args[0], append(flags, "-test.run=^"+test+"$", fmt.Sprint("-seed=", *seed))...)
		run.Env = append(os.Environ(), binaryVariable+"="+broker)
		output, err := run.CombinedOutput()
		if line := regexp.MustCompile(".*" + regexp.QuoteMeta(complaint) + ".*").Find(output); err != nil && line != nil {
			t.Logf("caught: %s", bytes.TrimSpace(line))
			return
		}
		if err == nil || try == 3 {
			t.Fatalf("%s does not fail with %q:\n%s", test, complaint, output)
		}
	}
}
