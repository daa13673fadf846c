package admin

import (
	"bytes"
	"crypto/sha256"
	_ "embed" // for the API's description
	"fmt"
	"io/fs"
	"net/http"
	"time"

	"github.com/gannetmq/gannet/engine/internal/admin/console"
)

//go:embed openapi.json
var openAPI []byte

func consoleRoutes() (all []route) {
	_ = fs.WalkDir(console.Files, ".", func(name string, _ fs.DirEntry, _ error) error {
		content, err := console.Files.ReadFile(name)
		if err != nil { // it is a directory
			return nil
		}
		path := "/" + name
		if name == "index.html" {
			path = "/"
		}
		all = append(all, on("GET "+path, anySite, fileHandler(name, content)))
		return nil
	})
	return all
}

// fileHandler lets a browser keep a file, and has it ask each time whether that has changed.
func fileHandler(name string, content []byte) handler {
	sum := sha256.Sum256(content)
	etag := fmt.Sprintf(`"%x"`, sum[:16])
	return func(c *call) error {
		c.w.Header().Set("ETag", etag)
		c.w.Header().Set("Cache-Control", "no-cache")
		http.ServeContent(c.w, c.r, name, time.Time{}, bytes.NewReader(content))
		return nil
	}
}
