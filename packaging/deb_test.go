//go:build system && linux

package packaging

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/gannetmq/gannet/fuzz/rig"
)

// installation is the Debian package, unpacked as the root of a file system.
type installation struct {
	t    *testing.T
	root string
}

func install(t *testing.T) installation {
	t.Helper()
	i := installation{t, filepath.Join(t.TempDir(), "root")}
	mustRun(t, command(".", "dpkg-deb", "--raw-extract", published(t, "gannet_"+version+"_"+runtime.GOARCH+".deb"), i.root))
	rig.Check(t, os.MkdirAll(i.stateDirectory(), 0o700)) // as systemd does
	return i
}

func (i installation) path(name string) string { return filepath.Join(i.root, name) }

func (i installation) stateDirectory() string { return i.path("var/lib/" + i.unit("StateDirectory")) }

// unit returns the first value that the systemd unit has for a key.
func (i installation) unit(key string) string {
	i.t.Helper()
	for line := range strings.Lines(read(i.t, i.path("usr/lib/systemd/system/gannet.service"))) {
		if value, found := strings.CutPrefix(line, key+"="); found {
			return strings.TrimSpace(value)
		}
	}
	i.t.Fatalf("the unit has no %s", key)
	return ""
}

// command runs a line of the unit as it stands. It sees only the package's files, so a binary that needed a library would not start.
func (i installation) command(key string) *exec.Cmd {
	const anyUser = 999
	words := strings.Fields(i.unit(key))
	cmd := command("/", words[0], words[1:]...)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Chroot:      i.root,
		Cloneflags:  syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: anyUser, HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: anyUser, HostID: os.Getgid(), Size: 1}},
	}
	return cmd
}

func TestTheDebsUnitStartsAWorkingBroker(t *testing.T) {
	t.Parallel()
	i := install(t)
	wantWorking(t, i.path("usr/bin/gannet"), func() *exec.Cmd { return i.command("ExecStart") })

	if stored, err := os.ReadDir(i.stateDirectory()); len(stored) == 0 {
		t.Errorf("nothing is stored in the one directory that the unit may write to (error: %v)", err)
	}
}

func TestTheDebsUnitReloadsItsConffile(t *testing.T) {
	t.Parallel()
	i := install(t)
	conffile := i.path(strings.TrimSpace(read(t, i.path("DEBIAN/conffiles"))))
	shipped := read(t, conffile)
	b := serve(t, i.command("ExecStart"))

	rig.Check(t, os.WriteFile(conffile, []byte(shipped+"outbx = \"1MiB\"\n"), 0o644))
	if _, err := output(i.command("ExecReload")); err == nil || !strings.Contains(err.Error(), `unknown key "outbx"`) {
		t.Fatalf("the check of a bad file gave %v", err)
	}

	rig.Check(t, os.WriteFile(conffile, []byte(shipped+"outbox = \"1MiB\"\n"), 0o644))
	mustRun(t, i.command("ExecReload"))
	rig.Check(t, b.cmd.Process.Signal(syscall.SIGHUP))
	b.awaitLog(regexp.MustCompile(`msg=reloaded changed=outbox\n`))
	b.stop()
}

func TestTheExamplesInTheConffileAreValid(t *testing.T) {
	t.Parallel()
	i := install(t)
	conffile, pair := i.path("etc/gannet/gannet.toml"), rig.NewAuthority(t).Broker()
	rig.Check(t, copyFile(pair.CertFile, i.path("etc/gannet/broker.pem")))
	rig.Check(t, copyFile(pair.KeyFile, i.path("etc/gannet/broker.key")))
	mustRun(t, command(".", i.path("usr/bin/gannet"), "cluster", "certs", i.path("etc/gannet/certs")))
	rig.Check(t, os.WriteFile(conffile, []byte(regexp.MustCompile(`(?m)^#\b`).ReplaceAllString(read(t, conffile), "")), 0o644))

	addUser := command(".", i.path("usr/bin/gannet"), "user", "add", "admin", "--password-stdin", "--data", i.stateDirectory())
	addUser.Stdin = strings.NewReader("secret\n")
	mustRun(t, addUser)
	wantIn(t, mustRun(t, i.command("ExecReload")), "/etc/gannet/broker.key")
}

func TestTheDebHasItsVersionAndCompletions(t *testing.T) {
	t.Parallel()
	i := install(t)
	wantIn(t, read(t, i.path("DEBIAN/control")), "\nVersion: 0.9.0~rc.1\nArchitecture: "+runtime.GOARCH+"\n")
	for shell, file := range map[string]string{
		"bash": "usr/share/bash-completion/completions/gannet",
		"zsh":  "usr/share/zsh/vendor-completions/_gannet",
		"fish": "usr/share/fish/vendor_completions.d/gannet.fish",
	} {
		if got := read(t, i.path(file)); got == "" || got != mustRun(t, command(".", i.path("usr/bin/gannet"), "completion", shell)) {
			t.Errorf("%s is not the completion for %s:\n%s", file, shell, got)
		}
	}
}
