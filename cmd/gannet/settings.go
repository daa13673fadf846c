package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/gannetmq/gannet/engine"
)

// settings is serve's flags once the file and the variables have had their say.
type settings struct {
	serveFlags
	// all points into the flags, in their order.
	all  []*setting
	file configFile
}

// loadSettings reads and checks the settings of a serve with these arguments.
func loadSettings(args []string) (*settings, error) {
	s, err := parseSettings(args)
	if err != nil {
		return nil, err
	}
	if s.Config != "" {
		if s.file, err = readConfigFile(s.Config); err != nil {
			return nil, err
		}
	}
	for _, step := range []func() error{s.takeVariables, s.takeFile, s.refuseEmpty, s.chooseStore} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	if err := s.check(); errors.Is(err, engine.ErrNotLoopback) {
		return nil, s.withUserHint(err)
	} else if err != nil {
		return nil, s.blame(err)
	}
	return s, nil
}

// parseSettings returns the defaults and the flags.
func parseSettings(args []string) (*settings, error) {
	s := new(settings)
	command, err := kong.Must(&s.serveFlags, kong.NoDefaultHelp(), verbatimStrings(), humanDurations(), serveDefaults()).Parse(args)
	if err != nil {
		return nil, err
	}
	for _, flag := range command.Flags() {
		given := isGiven(command, flag.Name)
		switch {
		case flag.Name == "config" && given && s.Config == "":
			return nil, fmt.Errorf("--config %w", errEmpty)
		case flag.Name == "config":
		case given:
			s.all = append(s.all, &setting{flag, source{fromFlag, "--" + flag.Name}})
		default:
			s.all = append(s.all, &setting{flag, source{fromDefault, "default"}})
		}
	}
	return s, nil
}

// find returns nil if there is no setting of that name.
func (s *settings) find(name string) *setting {
	if i := slices.IndexFunc(s.all, func(one *setting) bool { return one.Name == name }); i >= 0 {
		return s.all[i]
	}
	return nil
}

// takeVariables passes over one that is empty. A list of files is written as in PATH, and any other with commas.
func (s *settings) takeVariables() error {
	for _, one := range s.all {
		variable := one.variable()
		texts := []string{os.Getenv(variable)}
		if texts[0] == "" {
			continue
		}
		if one.IsSlice() && one.isPath() {
			texts = filepath.SplitList(texts[0])
		} else if one.IsSlice() {
			texts = strings.Split(texts[0], ",")
		}
		if err := one.offer(source{fromVariable, variable}, texts); err != nil {
			return err
		}
	}
	return nil
}

func (s *settings) takeFile() error {
	for _, e := range s.file.entries {
		from, one := source{fromFile, s.file.place(e.line)}, s.find(e.name())
		if one == nil {
			return fmt.Errorf("%s: unknown key %q; %s", from.place, e.key, s.suggest(e.name()))
		}
		texts, err := s.file.texts(e, one)
		if err != nil {
			return fmt.Errorf("%s: %w", from.label(one.Name), err)
		}
		if err := one.offer(from, texts); err != nil {
			return err
		}
	}
	return nil
}

func (s *settings) suggest(unknown string) string {
	if near := s.near(unknown); near != nil {
		return fmt.Sprintf("did you mean %q?", near.Name)
	}
	return "the keys are the flags in 'gannet serve --help'"
}

// near returns the setting that a name may be a misspelling of, or nil.
func (s *settings) near(name string) *setting {
	nearest := slices.MinFunc(s.all, func(a, b *setting) int { return distance(name, a.Name) - distance(name, b.Name) })
	if distance(name, nearest.Name) > max(2, len(nearest.Name)/3) {
		return nil
	}
	return nearest
}

// refuseEmpty keeps a shell's or a template's unset variable from turning TLS or encryption off.
func (s *settings) refuseEmpty() error {
	for _, one := range s.all {
		if one.rank != fromDefault && slices.Contains(one.texts(), "") {
			return faultOf(errEmpty, one)
		}
	}
	return nil
}

// chooseStore lets the stronger source decide between a directory and memory.
func (s *settings) chooseStore() error {
	switch data, transient := s.find("data"), s.find("transient"); {
	case !s.Store.Transient:
	case data.rank == transient.rank:
		return faultOf(errors.New("give one, not both"), data, transient)
	case data.rank > transient.rank:
		s.Store.Transient, transient.source = false, data.source
	default:
		s.Store.Data, data.source = "", transient.source
	}
	return nil
}

// blame adds to a fault of check where its cause was set. So that the engine's
// limits are not stated twice, it finds out by trial: it puts settings back to their
// defaults, and names those without which the fault is not the same.
func (s *settings) blame(fault error) error {
	suspects := slices.DeleteFunc(slices.Clone(s.all), func(one *setting) bool { return one.rank == fromDefault })
	innocent := func(one *setting) bool {
		before := s.serveFlags
		if one.Reset() == nil && fmt.Sprint(s.check()) == fault.Error() {
			return true
		}
		s.serveFlags = before
		return false
	}
	for count := -1; count != len(suspects); { // one may be needed only for the sake of another
		count, suspects = len(suspects), slices.DeleteFunc(suspects, innocent)
	}
	if len(suspects) == 0 {
		return fault
	}
	return faultOf(fault, suspects...)
}
