package replica

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/gannetmq/gannet/engine/internal/mesh"
)

// receiver is a network whose only other node is a function that takes transfers.
type receiver func(net.Conn)

func (receiver) Self() mesh.ID                      { return 1 }
func (receiver) IsUp(mesh.ID) bool                  { return true }
func (receiver) Serve(*Host)                        {}
func (receiver) Send(mesh.ID, Lane, ...[]byte) bool { return false }

func (r receiver) Dial(context.Context, mesh.ID) (net.Conn, error) {
	near, far := net.Pipe()
	go r(far)
	return near, nil
}

type constant struct{}

func (constant) Apply([]byte) error                     { return nil }
func (constant) Save() []byte                           { return nil }
func (constant) Restore([]byte) error                   { return nil }
func (constant) Lead(uint64, func([]byte) error) func() { return func() {} }

// sender returns the leader of a group of one, with a state of some size.
func sender(t *testing.T, id GroupID, bytes int, r receiver) *Group {
	dir, host := filepath.Join(t.TempDir(), "copy"), NewHostOn(r, time.Second, nil)
	t.Cleanup(host.Close)
	if err := FoundValue(dir, 1, make([]byte, bytes)); err != nil {
		t.Fatal(err)
	}
	g, err := host.OpenValue(id, dir, constant{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = g.Close() })
	for !g.Status().Leading {
		time.Sleep(host.tick)
	}
	return g
}

// sendState gives up after an hour of the test's own time.
func sendState(t *testing.T, g *Group) error {
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	return g.transfer(ctx, g.machine, g.log, &pb.Message{Type: pb.MsgSnap.Enum(), To: new(uint64(2 << 32)), Term: new(g.Status().Term)})
}

// taking pauses before each chunk, and before its verdict.
func taking(chunkPause, verdictPause time.Duration) receiver {
	return func(conn net.Conn) {
		defer conn.Close() //nolint:errcheck // it is in memory
		for chunk := make([]byte, 256<<10); ; {
			time.Sleep(chunkPause)
			if n, _ := conn.Read(chunk); n < len(chunk) {
				break
			}
		}
		time.Sleep(verdictPause)
		_, _ = conn.Write([]byte{verdictTaken})
	}
}

func TestTheCatalogIsSentWhileAllSlotsAreTaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := sender(t, CatalogGroup, 1, taking(0, 0))
		for range maxTransfers {
			g.host.transfers <- struct{}{}
		}
		if err := sendState(t, g); err != nil {
			t.Fatal(err)
		}
	})
}

func TestATransferIsGivenUpOnlyIfItStalls(t *testing.T) {
	for name, c := range map[string]struct {
		bytes int
		receiver
		want error
	}{
		"nothing is read": {1, func(net.Conn) {}, os.ErrDeadlineExceeded},
		"no verdict":      {1, func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }, os.ErrDeadlineExceeded},
		"slow and large":  {2 * verifiedBytesPerSecond, taking(stallTime/2, stallTime+time.Second), nil},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g := sender(t, 0, c.bytes, c.receiver)
				if err := sendState(t, g); !errors.Is(err, c.want) || len(g.host.transfers) > 0 {
					t.Fatalf("got %v, with %d slots taken", err, len(g.host.transfers))
				}
			})
		})
	}
}

func TestASenderThatStallsDoesNotKeepOthersOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := sender(t, 0, 1, nil)
		near, far := net.Pipe()
		defer near.Close() //nolint:errcheck // it is in memory
		go g.host.Take(2, far)
		_, _ = near.Write([]byte{0})
		time.Sleep(2 * stallTime)
		if !g.receiving.TryLock() {
			t.Fatal("the transfer is still under way")
		}
		g.receiving.Unlock()
	})
}
