package dial

import "testing"

func TestAPeerIsReachedAsItsServerWas(t *testing.T) {
	server := Server{Scheme: TLS, Address: "broker.example:7420", Group: "g", Product: "p", User: "u", Password: "secret"}
	for address, name := range map[string]string{"b.example:1": "b.example", "192.0.2.1:1": "broker.example", "[2001:db8::1]:1": "broker.example"} {
		peer, ok := server.Peer(address)
		if want := "gannet+tls://u:secret@" + address + "/g/p"; !ok || URL([]Server{peer}) != want || peer.certificateName() != name {
			t.Errorf("%s gave %+v, %v", address, peer, ok)
		}
	}
	second, _ := server.Peer("192.0.2.1:1")
	if third, _ := second.Peer("192.0.2.2:1"); third.certificateName() != "broker.example" {
		t.Errorf("the peer of a peer is %+v", third)
	}
	if peer, _ := (Server{Address: "192.0.2.1:1"}).Peer("192.0.2.2:1"); peer.certificateName() != "192.0.2.2" {
		t.Errorf("without a name in the URL, the peer is %+v", peer)
	}
	for _, address := range []string{"", "b", ":1", "b:0", "0.0.0.0:1", "[::]:1", "gannet://b:1", "x:y@b:1", "b:1/g", "b:1,c:1"} {
		if peer, ok := server.Peer(address); ok {
			t.Errorf("%q gave %+v", address, peer)
		}
	}
}
