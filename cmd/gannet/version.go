package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/gannetmq/gannet/codec"
)

type versionCommand struct{}

func (*versionCommand) Help() string {
	return `Example:

	gannet version`
}

func (*versionCommand) Run() error {
	_, err := fmt.Printf("gannet %s, protocol %d, %s %s/%s\n", version(), codec.Version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}

// version is the tag or commit that the go command stamped into the binary.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
