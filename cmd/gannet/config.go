package main

import (
	"cmp"
	"strings"
	"time"

	"github.com/gannetmq/gannet/engine/licence"
)

type configCommand struct {
	Check configCheckCommand `cmd:"" help:"Check the settings that serve would have, and show where each comes from."`
}

type configCheckCommand struct {
	File *string `arg:"" optional:"" help:"The configuration file. Default: $$GANNET_CONFIG, or none."`
	jsonFlag
}

func (*configCheckCommand) Help() string {
	return `Reads the file, the GANNET_* variables, and the certificates, keys and licences that they name. It does not listen or touch the data directory, so it can run beside the broker.

Example:

	gannet config check /etc/gannet/gannet.toml && systemctl reload gannet`
}

type shownSetting struct {
	Name   string `json:"name"`
	Value  string `json:"value"`
	Source string `json:"source"`
}

var settingListing = listing[shownSetting]{
	heading: []string{"SETTING", "VALUE", "SOURCE"},
	row:     func(s shownSetting) []string { return []string{s.Name, cmp.Or(s.Value, "-"), s.Source} },
}

func (c *configCheckCommand) Run() error {
	var args []string
	if c.File != nil {
		args = []string{"--config=" + *c.File}
	}
	s, err := loadSettings(args)
	if err != nil {
		return err
	}
	licences, err := licence.Load(s.LicenceKey, s.Licence)
	if err != nil {
		return err
	}
	var shown []shownSetting
	for _, one := range s.all {
		shown = append(shown, shownSetting{one.Name, strings.Join(one.texts(), ", "), one.place})
	}
	if err := settingListing.print(shown, c.JSON); err != nil {
		return err
	}
	for _, fault := range licences.Faults(time.Now()) {
		note("warning: %v", fault)
	}
	for _, fault := range []error{s.checkCertificateDates(time.Now()), s.Cluster.checkExpiry(time.Now())} {
		if fault != nil {
			note("warning: %v", fault)
		}
	}
	for _, warning := range s.misspelledVariables() {
		note("warning: %s", warning)
	}
	note("the settings are valid")
	return nil
}
