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

// file is served to anybody. A browser keeps it, and asks each time whether it has changed.
type file struct {
	name, etag string
	content    []byte
}

func newFile(name string, content []byte) file {
	sum := sha256.Sum256(content)
	return file{name, fmt.Sprintf(`"%x"`, sum[:16]), content}
}

// files returns them by their patterns.
func files() map[string]file {
	all := map[string]file{"/api/v1/openapi.json": newFile("openapi.json", openAPI)}
	_ = fs.WalkDir(console.Files, ".", func(name string, _ fs.DirEntry, _ error) error {
		if content, err := console.Files.ReadFile(name); err == nil { // and else it is a directory
			all["/"+name] = newFile(name, content)
		}
		return nil
	})
	all["/{$}"] = all["/index.html"]
	return all
}

func (f file) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("ETag", f.etag)
	w.Header().Set("Cache-Control", "no-cache")
	http.ServeContent(w, r, f.name, time.Time{}, bytes.NewReader(f.content))
}
