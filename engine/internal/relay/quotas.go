package relay

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/internal/dial"
)

// A user's or a namespace's limit on stored bytes is for all partitions together. Each leader
// knows its own share exactly, and asks for the others' while those who have a limit publish.

// quotaMemory is how long after its last proposal an account is still asked about.
const quotaMemory = time.Minute

// account is a user in a namespace, as proposals name them.
type account struct{ Space, User []byte }

// share is what a partition owes of an account.
type share struct{ User, Space int64 }

// quota is an account that has a limit. The back's lock guards it.
type quota struct {
	account
	shares []share // by partition
	usedAt time.Time
}

type shares struct {
	Partition int
	Of        []share
}

var sharesOf = survey[question[[]account], shares]{"shares", func(c *courier.Courier, q question[[]account]) (shares, error) {
	all := shares{q.Partition, make([]share, len(q.Of))}
	for i, a := range q.Of {
		all.Of[i] = share{c.OwedByUser(string(a.User)), c.OwedInSpace(a.Space)}
	}
	return all, nil
}}

// charge tells a proposal what the other partitions owe.
func (p *post) charge(proposal *partition.Proposal, key []byte) {
	q := p.quotas[string(key)]
	if q == nil {
		q = &quota{account: account{bytes.Clone(proposal.Space), bytes.Clone(proposal.User)}, shares: make([]share, len(p.posts))}
		p.quotas[string(key)] = q
	}
	q.usedAt = time.Now()
	for partition, s := range q.shares {
		if partition != p.index {
			proposal.UserElsewhere, proposal.SpaceElsewhere = proposal.UserElsewhere+s.User, proposal.SpaceElsewhere+s.Space
		}
	}
}

// reviewQuotas runs until the relay ends.
func (r *Relay) reviewQuotas() {
	for b := r.back; dial.Pause(r.life, tickEvery); {
		b.mu.Lock()
		maps.DeleteFunc(b.quotas, func(_ string, q *quota) bool { return time.Since(q.usedAt) > quotaMemory })
		quotas := slices.Collect(maps.Values(b.quotas))
		b.mu.Unlock()
		if len(quotas) > 0 && len(r.leaders) > 1 {
			r.askForShares(quotas)
		}
	}
}

func (r *Relay) askForShares(quotas []*quota) {
	ctx, cancel := context.WithTimeout(r.life, glanceTime)
	defer cancel()
	var accounts []account
	for _, q := range quotas {
		accounts = append(accounts, q.account)
	}
	answers, _ := r.eachPartition(func(p int) (shares, error) { return sharesOf.ask(ctx, r, p, question[[]account]{p, accounts}) })
	r.back.mu.Lock()
	defer r.back.mu.Unlock()
	for _, a := range answers {
		for i, s := range a.Of {
			quotas[i].shares[a.Partition] = s
		}
	}
}
