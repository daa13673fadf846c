//go:build system && linux

package packaging

import (
	"path/filepath"
	"runtime"
	"testing"
)

func TestTheArchiveHoldsAWorkingBroker(t *testing.T) {
	t.Parallel()
	name, dir := "gannet_"+version+"_linux_"+runtime.GOARCH, t.TempDir()
	mustRun(t, command(dir, "tar", "-xzf", published(t, name+".tar.gz")))

	wantWorkingAnywhere(t, filepath.Join(dir, name, "gannet"))
	wantIn(t, read(t, filepath.Join(dir, name, "LICENSE")), "Apache License")
	wantIn(t, read(t, filepath.Join(dir, name, "THIRD-PARTY")), "== golang.org/x/sys\n\nCopyright")
}
