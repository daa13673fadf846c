package fuzz

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/codec/datagram"
)

// FuzzLogin checks that no login datagram earns a larger answer, or gets in without a cookie.
func FuzzLogin(f *testing.F) {
	from, gate := netip.MustParseAddrPort("127.0.0.1:1"), datagram.NewGate(datagram.DefaultBytes)
	knock := datagram.Login{Kind: datagram.KindKnock, Nonce: 1, Version: codec.Version, Size: datagram.MinBytes}
	f.Add(knock.Append(nil))
	f.Add(knock.Join().Append(nil))

	f.Fuzz(func(t *testing.T, request []byte) {
		login, ok := datagram.ParseLogin(request)
		if !ok {
			return
		}
		if again, ok := datagram.ParseLogin(login.Append(nil)); !ok || again != login {
			t.Fatalf("%+v came back as %+v", login, again)
		}
		if answer := gate.Cookie(login, from, time.Second).Append(nil); len(answer) > len(request) {
			t.Fatalf("%d bytes were answered with %d", len(request), len(answer))
		}
		if gate.Admits(login, from, time.Second) {
			t.Fatalf("%+v was admitted", login)
		}
	})
}

// sessionStream has each sort of chunk, whole and cut.
func sessionStream() []byte {
	address := codec.AppendSubject(nil, "a")
	split := codec.Envelope{Address: address, Class: codec.DefaultClass, Split: true, BodyBytes: 700, Token: 1}
	return slices.Concat(
		codec.Credit{Window: 100}.Append(nil),
		codec.AppendPackets(split.Append(nil), 0, 0, make([]byte, split.BodyBytes), 400),
		codec.Origin{ID: 1}.Append(nil), codec.AppendBare(nil, codec.NewClass(codec.Persistent, 3, 1), address, make([]byte, 600)),
		codec.Origin{ID: 1<<63 | 1}.Append(nil), codec.AppendBare(nil, codec.DefaultClass, address, nil),
	)
}

// datagramsOf returns all that a session has to send.
func datagramsOf(s *datagram.Session, batch *datagram.Batch, now time.Duration) (datagrams [][]byte) {
	for sent := s.Send(batch, now); len(sent) > 0; sent = s.Send(batch, now) {
		datagrams = slices.AppendSeq(datagrams, slices.Chunk(slices.Clone(sent), datagram.MinBytes))
	}
	return datagrams
}

// FuzzSession gives a session that has datagrams on their way any others, each
// after a u16 length. All that it lets through must be whole frames.
func FuzzSession(f *testing.F) {
	batch := new(datagram.Batch)
	peer := datagram.NewSession(0, datagram.MinBytes)
	peer.Write(sessionStream())
	sent := datagramsOf(peer, batch, time.Second)
	for _, order := range [][]int{{0, 1, 2}, {0, 2, 1}, {0, 2, 2}} {
		var seed []byte
		for _, i := range order {
			seed = append(binary.LittleEndian.AppendUint16(seed, uint16(len(sent[i]))), sent[i]...)
			_, _ = peer.Receive(nil, sent[i], time.Second)
			for _, receipt := range datagramsOf(peer, batch, time.Second) {
				seed = append(binary.LittleEndian.AppendUint16(seed, uint16(len(receipt))), receipt...)
			}
		}
		f.Add(seed)
	}

	f.Fuzz(func(t *testing.T, input []byte) {
		s := datagram.NewSession(0, datagram.MinBytes)
		defer s.Release()
		s.Write(sessionStream())
		for now := time.Second; len(input) >= 2; now += 70 * time.Millisecond {
			datagramsOf(s, batch, now)
			n := min(int(binary.LittleEndian.Uint16(input)), len(input)-2)
			frames, _ := s.Receive(nil, input[2:][:n], now) // after an error it still sends its last frames
			for input = input[2+n:]; len(frames) > 0; frames = frames[len(codec.First(frames)):] {
				if frame, _ := codec.Next(frames); frame == nil {
					t.Fatalf("% x is not a whole frame", frames)
				}
			}
		}
	})
}

// FuzzSessionStream sends any bytes over a path without faults. They must
// arrive as they are, for as long as they are a stream that a reader would take.
func FuzzSessionStream(f *testing.F) {
	batch := new(datagram.Batch)
	f.Add(sessionStream())

	f.Fuzz(func(t *testing.T, stream []byte) {
		from, to := datagram.NewSession(0, datagram.MinBytes), datagram.NewSession(0, datagram.MinBytes)
		var got []byte
		var err error
		for from.Write(stream); from.Unsent() > 0; {
			for _, d := range datagramsOf(from, batch, time.Second) {
				if got, err = to.Receive(got, d, time.Second); err != nil {
					return
				}
			}
			for _, d := range datagramsOf(to, batch, time.Second) {
				_, _ = from.Receive(nil, d, time.Second)
			}
		}
		for frames := got; len(frames) > 0; frames = frames[len(codec.First(frames)):] {
			if codec.First(frames).Type() == codec.TypePatch { // for an origin or a stream that no end would send
				got = got[:len(got)-len(frames)]
				break
			}
		}
		if !bytes.HasPrefix(stream, got) {
			t.Fatalf("% x arrived as % x", stream, got)
		}
	})
}
