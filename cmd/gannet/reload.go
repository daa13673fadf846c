package main

import (
	"reflect"
	"strings"
)

// reload applies all of the settings that can change, or none.
func (s *server) reload() {
	changed, deferred, err := s.applySettings()
	if err != nil {
		s.log.Error("reload failed; the old settings stay in force", "error", err)
		return
	}
	if len(deferred) > 0 {
		s.announce.Warn("these settings have changed, and need a restart", "settings", strings.Join(deferred, ","))
	}
	s.announce.Info("reloaded", "changed", strings.Join(changed, ","))
}

// applySettings returns the names of those that it has changed, and of those that it cannot.
func (s *server) applySettings() (changed, deferred []string, err error) {
	next, err := loadSettings(s.args)
	if err != nil {
		return nil, nil, err
	}
	if err := next.file.checkEnding(s.settings.file); err != nil {
		return nil, nil, err
	}
	for i, wanted := range next.all {
		switch inForce := s.settings.all[i]; {
		case reflect.DeepEqual(wanted.Target.Interface(), inForce.Target.Interface()):
		case wanted.Tag.Has("reload"):
			changed = append(changed, wanted.Name)
		default:
			deferred = append(deferred, wanted.Name)
			wanted.Target.Set(inForce.Target)
		}
	}
	if err := s.broker.Reload(next.config()); err != nil {
		return nil, nil, err
	}
	s.settings = next
	s.level.Set(logLevels[next.LogLevel])
	return changed, deferred, nil
}
