package partition

import "github.com/gannetmq/gannet/codec"

// charges is what the admitted proposals of a batch add to the users and
// namespaces that have a limit. Until its commit, a message counts as owed.
type charges struct {
	users, spaces charged
	sessions      int64
}

// charged finds its entries again by bytes, so that it allocates only for a new name.
type charged map[string]*int64

func (c *charges) reset() {
	c.sessions = 0
	for _, m := range [...]*charged{&c.users, &c.spaces} {
		if len(*m) > 1<<10 {
			*m = nil
		}
		for _, bytes := range *m {
			*bytes = 0
		}
	}
}

func (m *charged) of(name []byte) *int64 {
	if (*m)[string(name)] == nil {
		if *m == nil {
			*m = charged{}
		}
		(*m)[string(name)] = new(int64)
	}
	return (*m)[string(name)]
}

// charge counts a proposal towards its limits, or returns its refusal.
func (p *Partition) charge(proposal *Proposal) error {
	if proposal.UserLimit == 0 && proposal.SpaceLimit == 0 {
		return nil
	}
	user, space, bytes := p.charged.users.of(proposal.User), p.charged.spaces.of(proposal.Space), int64(proposal.Bytes)*int64(proposal.Subjects)/int64(proposal.Count)
	bytes += int64(proposal.CopyBytes)
	p.Lock()
	userBytes, spaceBytes := *user+proposal.UserElsewhere+p.State.User(proposal.User).OwedBytes, *space+proposal.SpaceElsewhere
	if s := p.State.Space(proposal.Space); s != nil {
		spaceBytes += s.OwedBytes
	}
	p.Unlock()
	switch {
	case proposal.Count == 1 && (!fits(0, bytes, proposal.UserLimit) || !fits(0, bytes, proposal.SpaceLimit)):
		return codec.Errorf(codec.CodeTooLarge, "the message can never fit into what its user or namespace may have stored")
	case !fits(userBytes, bytes, proposal.UserLimit):
		return codec.Errorf(codec.CodeStoreFull, "this user may have %d bytes of messages that are still owed", proposal.UserLimit)
	case !fits(spaceBytes, bytes, proposal.SpaceLimit):
		return codec.Errorf(codec.CodeStoreFull, "the namespace %q may have %d bytes of messages that are still owed", proposal.Space.Name(), proposal.SpaceLimit)
	}
	*user, *space = *user+bytes, *space+bytes
	return nil
}

// fits lets a proposal pass a limit by a record, since it is refused whole or not at all.
func fits(used, more, limit int64) bool {
	return limit == 0 || used < limit && used+more <= limit+RecordBytes
}

// makesRoom reports whether a proposal that Clears passes all limits, or else a value that fills one could never be removed.
func (p *Partition) makesRoom(proposal *Proposal) bool {
	const smallBytes = 1 << 10
	p.Lock()
	defer p.Unlock()
	return proposal.Bytes <= smallBytes && p.used() < p.ceiling()+p.headroom()/2 &&
		len(p.State.Retained(p.State.Space(proposal.Space), codec.Frame(proposal.Messages.B).Address(), false)) > 0
}

// maxSessionBytes bounds the filters and wills of all sessions, which are in memory and in the checkpoint.
const maxSessionBytes = 1 << 30

// CheckSessionBytes reports why a user's sessions may not have some bytes more, after others that are on their way.
// They count apart from messages, so that a full store locks out none of those who could empty it. The caller holds the lock.
func (p *Partition) CheckSessionBytes(user []byte, userLimit, bytes, pending int64) error {
	switch limit := min(p.limitBytes.Load()/8, maxSessionBytes); {
	case bytes <= 0:
	case p.State.SessionBytes+pending+bytes > limit:
		return codec.Errorf(codec.CodeStoreFull, "the filters and wills of all sessions may have %d bytes", limit)
	case userLimit != 0 && p.State.User(user).SessionBytes+bytes > userLimit:
		return codec.Errorf(codec.CodeStoreFull, "the filters and wills of this user's sessions may have %d bytes", userLimit)
	}
	return nil
}

func (p *Partition) chargeSession(proposal *Proposal) error {
	p.Lock()
	defer p.Unlock()
	err := p.CheckSessionBytes(proposal.User, proposal.UserLimit, int64(proposal.SessionBytes), p.charged.sessions)
	if err == nil {
		p.charged.sessions += int64(proposal.SessionBytes)
	}
	return err
}
