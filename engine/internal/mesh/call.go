package mesh

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/gannetmq/gannet/codec"
)

const (
	callPurpose = "call"
	// idleCalls is how many connections to a peer are kept from one call for the next.
	idleCalls = 4
)

// call is a request. A connection has one at a time.
type call struct {
	Name  string          `json:"name"`
	Value json.RawMessage `json:"value"`
}

type handler func(ctx context.Context, from ID, request []byte) ([]byte, error)

// Handle has the calls of some name answered. The context ends when the caller gives up or is lost,
// and from is 0 for a CallAddress. An error that is a *codec.Error arrives as one.
func Handle[Q, A any](m *Mesh, name string, serve func(ctx context.Context, from ID, request Q) (A, error)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.handlers[name] = func(ctx context.Context, from ID, text []byte) ([]byte, error) {
		var request Q
		if err := json.Unmarshal(text, &request); err != nil {
			return nil, err
		}
		reply, err := serve(ctx, from, request)
		if err != nil {
			return nil, err
		}
		return json.Marshal(reply)
	}
}

// Call asks a node, which may be this one.
func Call[Q, A any](ctx context.Context, m *Mesh, to ID, name string, request Q) (A, error) {
	return convert[Q, A](name, request, func(c *call) ([]byte, error) { return m.call(ctx, to, c) })
}

// CallAddress asks whichever node is at an address. Neither needs to be a member.
func CallAddress[Q, A any](ctx context.Context, m *Mesh, address, name string, request Q) (A, error) {
	return convert[Q, A](name, request, func(request *call) ([]byte, error) {
		c, err := m.open(ctx, m.life, address, greeting{Purpose: callPurpose})
		if err != nil {
			return nil, err
		}
		defer c.end()
		return exchange(ctx, c, request, MaxMessageBytes)
	})
}

func convert[Q, A any](name string, request Q, ask func(*call) ([]byte, error)) (reply A, err error) {
	text, err := json.Marshal(request)
	if err == nil {
		text, err = ask(&call{name, text})
	}
	if err == nil {
		err = json.Unmarshal(text, &reply)
	}
	return reply, err
}

func (m *Mesh) call(ctx context.Context, to ID, request *call) (reply []byte, err error) {
	m.mu.Lock()
	self, p := m.self, m.peers[to]
	m.mu.Unlock()
	if to == self {
		return m.answer(ctx, self, request)
	}
	c := p.takeIdle()
	if c == nil {
		if c, err = m.Dial(ctx, to, callPurpose); err != nil {
			return nil, err
		}
	}
	defer p.putIdle(c)
	return exchange(ctx, c, request, MaxMessageBytes)
}

// takeIdle returns an open connection of a peer, which may be nil, or else nil.
func (p *peer) takeIdle() *Conn {
	for p != nil {
		select {
		case c := <-p.idle:
			if c.life.Err() == nil {
				return c
			}
		default:
			return nil
		}
	}
	return nil
}

func (p *peer) putIdle(c *Conn) {
	var idle chan *Conn
	if p != nil {
		idle = p.idle
	}
	select {
	case idle <- c:
	default:
		c.end()
	}
}

// answerCalls reads on during a call, to notice a caller that hangs up.
func (m *Mesh) answerCalls(c *Conn) {
	var answering sync.WaitGroup
	defer answering.Wait()
	defer c.end()
	for request := new(call); readDocument(c, request, MaxMessageBytes) == nil; request = new(call) {
		answering.Wait()
		answering.Go(func() {
			value, err := m.answer(c.life, c.Peer, request)
			reply := failed(err)
			reply.Value = value
			_ = writeDocument(c, &reply) // if it fails, so does the read
		})
	}
}

func (m *Mesh) answer(ctx context.Context, from ID, request *call) ([]byte, error) {
	m.mu.Lock()
	serve := m.handlers[request.Name]
	m.mu.Unlock()
	if serve == nil {
		return nil, codec.Errorf(codec.CodeBusy, "the node does not answer %.40q yet", request.Name)
	}
	return serve(ctx, from, request.Value)
}
