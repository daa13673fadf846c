package rig

import (
	"bytes"
	"net"
	"time"
)

// wire is a connection across a Network, whose lock guards it.
type wire struct {
	// caller returns the node at the near end, and callee is the address of the one at the far end.
	caller    func() int
	callee    string
	near, far net.Conn
	// greeted says that something has been sent, and isHop what that has named as its purpose.
	greeted, isHop bool
}

// parcel is what was read at once. It has no bytes if the sender has closed its end.
type parcel struct {
	bytes []byte
	due   time.Time
}

// parcelsInFlight stands for the buffers of a network.
const parcelsInFlight = 64

// nodeAt returns -1 for one that is still starting.
func (n *Network) nodeAt(address string) int {
	if node, named := n.nodes[address]; named {
		return node
	}
	return -1
}

func (n *Network) wayOf(w *wire) way { return way{w.caller(), n.nodeAt(w.callee)} }

// carry relays both directions, or closes both ends and returns false.
func (n *Network) carry(w *wire) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed || n.ways[n.wayOf(w)].cut {
		n.sever(w)
		return false
	}
	n.wires[w] = true
	n.relay(w, w.near, w.far, func() condition { return n.ways[n.wayOf(w)] })
	n.relay(w, w.far, w.near, func() condition { return n.ways[n.wayOf(w).back()] })
	return true
}

func (n *Network) sever(w *wire) {
	_, _ = w.near.Close(), w.far.Close()
	delete(n.wires, w)
}

// relay starts carrying one direction, whose present condition it asks under the lock.
func (n *Network) relay(w *wire, from, to net.Conn, present func() condition) {
	parcels := make(chan parcel, parcelsInFlight)
	n.relays.Go(func() {
		defer close(parcels)
		for buffer, read := make([]byte, 32<<10), 1; read > 0; {
			read, _ = from.Read(buffer)
			n.mu.Lock()
			if !w.greeted {
				w.greeted, w.isHop = true, bytes.Contains(buffer[:read], []byte(`"purpose":"stream"`))
			}
			most := present().delay
			delay := most - time.Duration(n.random.Int64N(int64(most/2+1)))
			n.mu.Unlock()
			parcels <- parcel{bytes.Clone(buffer[:read]), time.Now().Add(delay)}
		}
	})
	n.relays.Go(func() {
		for p := range parcels {
			time.Sleep(time.Until(p.due))
			n.mu.Lock()
			for n.wires[w] && (present().stalled || w.isHop && present().hopsStalled) {
				n.changed.Wait()
			}
			n.mu.Unlock()
			_, _ = to.Write(p.bytes) // if it fails, the other direction ends too
		}
		n.change(func() { n.sever(w) })
	})
}
