package engine

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/engine/internal/mqtt"
)

// will is a message that the broker publishes for a client which has gone without withdrawing it.
type will struct {
	courier.WillKey
	// owner is the user's stored name.
	owner string
	delay time.Duration
	// packet is a PUBLISH of MQTT 5.
	packet    []byte
	withdrawn bool
	timer     *time.Timer
	// refusals counts how often the store has had no room for it.
	refusals int
	// In a cluster tried follows its publishing, and is told whether it stays for the session's leader to try again.
	tried func(stays bool)
}

// willTries is how often a will is tried that the store cannot take.
const willTries = 600

func (m *mqttConn) withdrawWill() {
	if m.will != nil {
		m.will.withdrawn = true
	}
}

func willPacket(packet []byte) (mqtt.Packet, error) {
	p := mqtt.Packet{Version: mqtt.V5}
	_, err := p.Next(packet)
	return p, err
}

// checkWill returns why the user could not publish a will now.
func (m *mqttConn) checkWill(packet []byte) error {
	p, err := willPacket(packet)
	if err == nil {
		err = m.parsePublish(&p)
	}
	if scratch := &m.conn.loop.mqtt; err == nil {
		if err = scratch.inbound.Refusal; err == nil {
			err = m.conn.checkWrite(scratch.address)
		}
	}
	return err
}

// executeTestaments sees to the wills of the clients that were connected, or had just left, when the broker stopped or their node was lost.
func (l *loop) executeTestaments(all []courier.Testament) {
	for _, t := range all {
		l.executeWill(seatOf(t.Space, t.Name), &will{WillKey: t.WillKey, owner: t.Owner, packet: t.Packet, refusals: t.Refusals, tried: t.Tried}, t.Delay)
	}
}

// executeWill publishes a will after a delay, unless its session is taken up before.
func (l *loop) executeWill(seat string, w *will, delay time.Duration) {
	if delay <= 0 {
		l.publishWill(w)
		return
	}
	b := l.broker
	b.seats.postpone(seat, w, delay, func() {
		b.onLoop(l, func(*loop) {
			if !l.refusing && b.seats.takeWill(seat, w) != nil {
				l.publishWill(w)
			}
		})
	})
}

// publishWill does so through a connection that is closed from the start.
func (l *loop) publishWill(w *will) {
	if l.refusing && w.tried != nil {
		w.tried(true)
		return
	}
	b, namespace := l.broker, w.Space.Name()
	accounts := b.accounts.catalog
	account := accounts.Owner(w.owner)
	if account == nil || !account.Grant().Admits(namespace) {
		l.endWill(w)
		return
	}
	l.unlockRoutes()
	c := &conn{
		id: b.newConnID(), loop: l, state: closed, name: w.Name, packetBytes: codec.MaxPacketBytes,
		session: accounts.Visit(account, namespace), grant: account.Grant(), namespace: b.table.Open(namespace),
	}
	c.mqtt = &mqttConn{conn: c, executing: w}
	c.pressure.Store(gonePressure)
	packet, err := willPacket(w.packet)
	if err == nil {
		_, err = c.mqtt.publish(&packet, nil)
	}
	l.gathering.dispatch()
	if l.proposing.finish(); c.custody == nil || !c.custody.proposed {
		c.mqtt.executed(cmp.Or(err, l.mqtt.inbound.Refusal))
	}
	l.unlockRoutes()
	b.table.Close(c.namespace)
}

// executed follows the publishing of a will, once. The refusal may be nil.
func (m *mqttConn) executed(refusal error) {
	c, l, w := m.conn, m.conn.loop, m.executing
	if m.executing = nil; w == nil {
		return
	}
	seat := seatOf(w.Space, w.Name)
	w.refusals++
	stays := w.mayPass(refusal) && (l.refusing || w.refusals < willTries && (w.tried != nil || l.broker.seats.isVacant(seat)))
	if stays && w.refusals == 1 && !l.refusing {
		c.log().Warn("cannot publish a will; still trying", "error", refusal)
	}
	switch {
	case !stays:
		if l.endWill(w); refusal != nil {
			c.log().Warn("cannot publish a will", "error", refusal)
		}
	case w.tried != nil:
		w.tried(true)
	case !l.refusing: // or else it is for the next start
		l.executeWill(seat, w, courier.WillPause)
	}
}

// mayPass reports whether a refusal need not be the last word. A cluster would rather publish a will twice than not at all.
func (w *will) mayPass(refusal error) bool {
	code, _ := errors.AsType[codec.Code](refusal)
	return code == codec.CodeUnknownOutcome && w.tried != nil ||
		slices.Contains([]codec.Code{codec.CodeStoreFull, codec.CodeDiskFailed, codec.CodeBusy, codec.CodeNoMajority}, code)
}

func (l *loop) endWill(w *will) {
	if l.port.RemoveWill(w.WillKey); w.tried != nil {
		w.tried(false)
	}
}
