package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gannetmq/gannet/engine"
)

// dataDir is the value of --data.
type dataDir string

// Validate is called by Kong, if the flag is given.
func (d dataDir) Validate() error {
	if d == "" {
		return errors.New("name a directory")
	}
	return nil
}

// directoryFlags is what check and repair share.
type directoryFlags struct {
	Data    dataDir `default:"${data}" placeholder:"DIR" help:"The data directory. Default: ${data}."`
	KeyFile string  `placeholder:"FILE" help:"The keys that the broker was given, if the store is encrypted."`
	JSON    bool    `name:"json" help:"Print the report as a line of JSON."`
}

// examine runs a check or a repair, and prints its report.
func (f *directoryFlags) examine(doing string, work func(engine.StoreConfig, engine.Progress) (engine.StoreReport, error)) (engine.StoreReport, error) {
	show, erase := newByteProgress(os.Stderr, doing)
	report, err := work(engine.StoreConfig{Dir: string(f.Data), KeyFile: f.KeyFile}, show)
	erase()
	switch {
	case err != nil:
		return report, err
	case f.JSON:
		_, err = os.Stdout.Write(appendJSON(nil, newJSONReport(report)))
		return report, err
	}
	for _, damage := range report.Damage {
		err = cmp.Or(err, say("%v", damage))
	}
	return report, cmp.Or(err, say("%s: %s and %s in %s, %v", f.Data,
		messages(report.Messages), counted(report.Durables, "durable subscription"), counted(report.Files, "file"), byteSize(report.Bytes)))
}

type jsonReport struct {
	Messages int      `json:"messages"`
	Durables int      `json:"durables"`
	Files    int      `json:"files"`
	Bytes    int64    `json:"bytes"`
	Lost     int      `json:"lost"`
	Damage   []string `json:"damage"`
}

func newJSONReport(r engine.StoreReport) jsonReport {
	j := jsonReport{Messages: r.Messages, Durables: r.Durables, Files: r.Files, Bytes: r.Bytes, Lost: r.Lost, Damage: []string{}}
	for _, damage := range r.Damage {
		j.Damage = append(j.Damage, damage.Error())
	}
	return j
}

type storeCheckCommand struct {
	Directory directoryFlags `embed:""`
}

func (*storeCheckCommand) Help() string {
	return "Reads everything and changes nothing. Names the file and offset of each damage, and fails if there is any."
}

func (c *storeCheckCommand) Run() error {
	report, err := c.Directory.examine("checking", engine.CheckStore)
	switch {
	case err != nil:
		return err
	case len(report.Damage) > 0:
		return fmt.Errorf("%s is damaged in %s, and %s; 'gannet store repair' saves the rest", c.Directory.Data, counted(len(report.Damage), "place"), knownLoss(report))
	}
	fmt.Fprintln(os.Stderr, "no damage found")
	return nil
}

type storeRepairCommand struct {
	Directory directoryFlags `embed:""`
	Consent   consentFlag    `embed:""`
}

func (*storeRepairCommand) Help() string {
	return `Messages that cannot be read are given up, so that a broker starts again. The damaged files are kept under "damaged" in the data directory.`
}

func (c *storeRepairCommand) Run() error {
	dir := string(c.Directory.Data)
	if err := c.Consent.ask("give up the messages in " + dir + " that cannot be read"); err != nil {
		return err
	}
	report, err := c.Directory.examine("repairing", engine.RepairStore)
	switch {
	case err != nil:
		return err
	case len(report.Damage) == 0:
		fmt.Fprintln(os.Stderr, "no damage found")
	case report.Copies > 0:
		fmt.Fprintf(os.Stderr, "found damage in %s, and %s; each is repaired unless its line says otherwise\n",
			counted(len(report.Damage), "place"), knownLoss(report))
	default:
		fmt.Fprintf(os.Stderr, "repaired %s, and %s; the damaged files are in %s\n",
			counted(len(report.Damage), "place"), knownLoss(report), printable(filepath.Join(dir, "damaged")))
	}
	return nil
}

type storeSurviveCommand struct {
	Data      dataDir     `required:"" placeholder:"DIR" help:"The node's data directory."`
	Partition *int        `placeholder:"N" help:"Only this partition, of which no other node may keep a copy."`
	Consent   consentFlag `embed:""`
}

func (*storeSurviveCommand) Help() string {
	return "The node, which must have a copy of each partition, becomes the only voter. What was confirmed without it is lost. The other nodes must come back with empty data directories, or never. It also brings back an only copy whose file 'member' is lost."
}

func (c *storeSurviveCommand) Run() error {
	if c.Partition != nil {
		return c.runFor(*c.Partition)
	}
	if err := c.Consent.ask("give up the data of all nodes but the one in " + string(c.Data)); err != nil {
		return err
	}
	if err := engine.MakeSurvivor(string(c.Data)); err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "start this node, and then the others with empty data directories at their old addresses")
	return nil
}

func (c *storeSurviveCommand) runFor(partition int) error {
	if err := c.Consent.ask(fmt.Sprintf("give up all copies of partition %d but the one in %s", partition, c.Data)); err != nil {
		return err
	}
	if err := engine.MakePartitionSurvivor(string(c.Data), partition); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "run 'gannet store repair', and start this node; if another has a directory partitions/%d, first stop that one and move the directory away\n", partition)
	return nil
}

// knownLoss is a lower bound, as damage to the newest log may hide what it held.
func knownLoss(report engine.StoreReport) string {
	if report.Lost == 0 {
		return "no message is known to be lost"
	}
	return "at least " + messages(report.Lost) + " cannot be read"
}
