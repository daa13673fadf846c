package main

import (
	"testing"

	"github.com/gannetmq/gannet/fuzz/rig"
)

// certificateVariables names the files of two authorities, $CA and $OTHER_CA. Each
// has signed a broker's $CERT and $KEY, and a client's $ALICE_CERT and $ALICE_KEY.
func certificateVariables(t *testing.T) (variables []string) {
	for _, prefix := range []string{"", "OTHER_"} {
		authority := rig.NewAuthority(t)
		cert, key := authority.Issue("broker")
		aliceCert, aliceKey := authority.Issue("alice")
		for name, path := range map[string]string{"CA": authority.File, "CERT": cert, "KEY": key, "ALICE_CERT": aliceCert, "ALICE_KEY": aliceKey} {
			variables = append(variables, prefix+name+"="+path)
		}
	}
	return variables
}
