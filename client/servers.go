package client

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gannetmq/gannet/internal/dial"
)

// A server that has not answered within its head start is joined by the next. The nodes
// of a cluster are as good as each other, while the order of other brokers may matter.
const (
	nodeHeadStart   = 250 * time.Millisecond
	brokerHeadStart = 2 * time.Second
)

// servers is where a Conn may connect. Once Connect has returned, it is the reader goroutine's.
type servers struct {
	// given is from the URL, and learned from the last node of a cluster that named the others.
	given, learned []dial.Server
	inCluster      bool
	// lost has the addresses of the node whose link broke last: as it was dialled, and as that resolved.
	lost [2]string
}

// inOrder returns whom to try. The learned are shuffled, so that the clients of a dead node do not all go to one other.
func (s *servers) inOrder() (all []dial.Server, headStart time.Duration) {
	if !s.inCluster {
		return s.given, brokerHeadStart
	}
	rand.Shuffle(len(s.learned), func(i, j int) { s.learned[i], s.learned[j] = s.learned[j], s.learned[i] })
	var last []dial.Server
	for _, server := range slices.Concat(s.given, s.learned) {
		if slices.Contains(s.lost[:], server.Address) {
			last = append(last, server)
		} else {
			all = append(all, server)
		}
	}
	return append(all, last...), nodeHeadStart
}

func (s *servers) lose(l *link) { s.lost = [2]string{l.server.Address, l.peer} }

// learn takes the addresses that a node has given. They get the scheme, login and namespace that it was reached with.
func (s *servers) learn(from *link, addresses []string) {
	if from.server.Scheme != dial.TLS && slices.ContainsFunc(s.given, func(g dial.Server) bool { return g.Scheme == dial.TLS }) {
		return // one of them may be the node for which the URL asks TLS, under another name
	}
	fromHere := dial.IsLocal(from.peer)
	bareLogin := from.server.Password != "" && from.server.Scheme != dial.TLS
	s.learned = nil
	for _, address := range addresses {
		server, ok := from.server.Peer(address)
		switch isHere := dial.IsLocal(address); {
		case !ok || slices.ContainsFunc(s.given, func(g dial.Server) bool { return g.Address == address }):
		case isHere && !fromHere: // that is the node's machine, not this one
		case fromHere && !isHere && bareLogin: // the password has not left this machine, or only through a tunnel
		default:
			s.learned = append(s.learned, server)
		}
	}
}
