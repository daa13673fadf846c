//go:build system && linux

package packaging

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/fuzz/rig"
)

// The two uses are one test, so that the second finds compiled what the first has.
func TestTheModuleCanBeFetchedWithGit(t *testing.T) {
	t.Parallel()
	mustRun(t, command("..", "go", "mod", "download"))
	downloads := filepath.Join(strings.TrimSpace(mustRun(t, command("..", "go", "env", "GOMODCACHE"))), "cache", "download")
	modules, bin := t.TempDir(), t.TempDir()

	// The go command clones the release in the place of GitHub's repository, and takes all else
	// from the user's module cache. It has a cache of its own, since the release is not a real one.
	goIn := func(dir string, args ...string) *exec.Cmd {
		cmd := command(dir, "go", args...)
		cmd.Env = append(cmd.Env,
			"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+repository+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module,
			"GIT_ALLOW_PROTOCOL=file", "GONOPROXY="+module, "GOPROXY=file://"+downloads, "GOSUMDB=off",
			"GOMODCACHE="+modules, "GOBIN="+bin, "GOWORK=off",
			// As in `make dist`, so that the libraries are compiled once for both.
			"CGO_ENABLED=0", "GOFLAGS="+os.Getenv("GOFLAGS")+" -trimpath -modcacherw")
		return cmd
	}

	t.Run("go install", func(t *testing.T) {
		mustRun(t, goIn(t.TempDir(), "install", module+"/cmd/gannet@latest"))
		wantWorkingAnywhere(t, filepath.Join(bin, "gannet"))
	})

	t.Run("import", func(t *testing.T) {
		dir := t.TempDir()
		rig.Check(t, os.CopyFS(dir, os.DirFS("testdata/embedder")))
		mustRun(t, goIn(dir, "mod", "init", "example.com/embedder"))
		mustRun(t, goIn(dir, "get", module+"/client@v"+version, module+"/engine@v"+version))
		if got, want := mustRun(t, goIn(dir, "run", ".")), "md.AAPL 187.42\n"; got != want {
			t.Errorf("the program printed %q, want %q", got, want)
		}
	})
}
