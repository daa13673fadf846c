package datagram_test

import (
	"net/netip"
	"testing"
	"time"

	"github.com/gannetmq/gannet/codec/datagram"
)

func TestACookieAdmitsOnlyItsOwnAddressAndNotForLong(t *testing.T) {
	home, now := netip.MustParseAddrPort("192.0.2.1:4000"), time.Minute
	gate := datagram.NewGate(1400)
	join, ok := datagram.ParseLogin(gate.Cookie(datagram.Knock(datagram.MaxBytes), home, now).Join().Append(nil))
	if !ok || join.Size != 1400 || !gate.Admits(join, home, now+time.Second) {
		t.Fatalf("%+v is not admitted at the smaller size", join)
	}
	larger, younger := join, join
	larger.Size++
	younger.Value++
	for what, admitted := range map[string]bool{
		"another host":   gate.Admits(join, netip.MustParseAddrPort("192.0.2.2:4000"), now),
		"another port":   gate.Admits(join, netip.MustParseAddrPort("192.0.2.1:4001"), now),
		"another broker": datagram.NewGate(1400).Admits(join, home, now),
		"an old cookie":  gate.Admits(join, home, now+time.Minute),
		"a changed size": gate.Admits(larger, home, now),
		"a changed time": gate.Admits(younger, home, now),
	} {
		if admitted {
			t.Errorf("%s is admitted", what)
		}
	}
}
