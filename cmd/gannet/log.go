package main

import (
	"log/slog"
	"os"
)

const jsonLog = "json"

// newLog returns a logger for stderr, in a format that --log-format takes.
func newLog(format string, level slog.Leveler) *slog.Logger {
	if format == jsonLog {
		return slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level, ReplaceAttr: spellAsText}))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
}

// spellAsText keeps JSON from making a bare number of a duration, or an object of a namespace.
func spellAsText(_ []string, a slog.Attr) slog.Attr {
	if kind := a.Value.Kind(); kind == slog.KindDuration || kind == slog.KindAny {
		return slog.String(a.Key, a.Value.String())
	}
	return a
}
