// Package console holds the web console, as the files that a browser loads.
// They are not built from anything, and call only the HTTP API.
package console

import "embed"

// Files has index.html at its root.
//
//go:embed index.html icon.svg styles scripts
var Files embed.FS
