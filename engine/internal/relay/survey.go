package relay

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/internal/dial"
)

// The broker asks these of the store as a whole. Each goes to the leader of each partition.

// glanceTime is how long a count waits for a leader. One that is late is left out.
const glanceTime = 500 * time.Millisecond

// survey is a question Q, to which a courier gives an answer A.
type survey[Q, A any] struct {
	name   string
	answer func(*courier.Courier, Q) (A, error)
}

type question[Q any] struct {
	Partition int
	Of        Q
}

type (
	none     struct{}
	clearing struct {
		Namespace route.Name
		Topic     string
		Purge     bool
	}
	listing struct {
		Namespace route.Name
		Request   *codec.Admin
	}
	linkBacklog struct {
		codec.Backlog
		Lost uint64
	}
	owing struct {
		Namespace route.Name
		Bytes     int64
	}
)

var (
	clearTopic = survey[clearing, int]{"clear-topic", func(c *courier.Courier, q clearing) (int, error) { return c.ClearTopic(q.Namespace, q.Topic, q.Purge) }}
	openLinks  = survey[[]route.Name, none]{"open-links", func(c *courier.Courier, q []route.Name) (none, error) { return none{}, c.OpenLinks(q, false) }}
	closeLink  = survey[route.Name, none]{"close-link", func(c *courier.Courier, q route.Name) (none, error) {
		c.CloseLink(q)
		return none{}, nil
	}}
	backlogOfLink = survey[route.Name, linkBacklog]{"link-backlog", func(c *courier.Courier, q route.Name) (b linkBacklog, _ error) {
		b.Backlog, b.Lost = c.LinkBacklog(q)
		return b, nil
	}}
	subjects = survey[listing, []codec.SubjectInfo]{"subjects", func(c *courier.Courier, q listing) ([]codec.SubjectInfo, error) {
		return c.Subjects(q.Namespace, q.Request)
	}}
	owedByUser      = survey[string, int64]{"owed-by-user", func(c *courier.Courier, q string) (int64, error) { return c.OwedByUser(q), nil }}
	owedByNamespace = survey[none, []owing]{"owed-by-namespace", func(c *courier.Courier, _ none) (all []owing, _ error) {
		for namespace, bytes := range c.OwedByNamespace() {
			all = append(all, owing{namespace, bytes})
		}
		return all, nil
	}}
)

func (r *Relay) answerSurveys() {
	for _, serve := range []func(*Relay){
		clearTopic.serve, openLinks.serve, closeLink.serve, backlogOfLink.serve, subjects.serve, owedByUser.serve, owedByNamespace.serve, sharesOf.serve,
	} {
		serve(r)
	}
}

func (s survey[Q, A]) serve(r *Relay) {
	mesh.Handle(r.config.Mesh, s.name, func(_ context.Context, _ mesh.ID, q question[Q]) (a A, _ error) {
		for _, p := range r.back.led() {
			if p.index == q.Partition {
				return s.answer(p.courier, q.Of)
			}
		}
		return a, errNoLeader(q.Partition)
	})
}

func (b *back) led() []*post {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(b.posts), func(p *post) bool { return p == nil })
}

// insist returns the answers of all partitions. It waits for those without a leader.
func (s survey[Q, A]) insist(r *Relay, q Q) ([]A, error) {
	return r.eachPartition(func(p int) (a A, err error) {
		patience, cancel := context.WithTimeout(r.life, Patience)
		defer cancel()
		for {
			a, err = s.ask(r.life, r, p, q)
			if !errors.Is(err, codec.CodeNoMajority) || !dial.Pause(patience, tickEvery) {
				return a, err
			}
		}
	})
}

// glance returns the answers that come at once.
func (s survey[Q, A]) glance(r *Relay, q Q) []A {
	ctx, cancel := context.WithTimeout(r.life, glanceTime)
	defer cancel()
	answers, _ := r.eachPartition(func(p int) (A, error) { return s.ask(ctx, r, p, q) })
	return answers
}

func (s survey[Q, A]) ask(ctx context.Context, r *Relay, partition int, q Q) (A, error) {
	a, err := mesh.Call[question[Q], A](ctx, r.config.Mesh, mesh.ID(r.leaders[partition].Load()), s.name, question[Q]{partition, q})
	if failure, ok := errors.AsType[*codec.Error](err); err != nil && (!ok || failure.Code == codec.CodeNotFound) {
		err = errNoLeader(partition)
	}
	return a, err
}

// eachPartition asks the leaders side by side. It returns the answers that have no error, and an error of the others.
func (r *Relay) eachPartition[A any](ask func(partition int) (A, error)) (answers []A, failure error) {
	var (
		mu     sync.Mutex
		asking sync.WaitGroup
		byNode = map[uint32][]int{}
	)
	for p := range r.leaders {
		node := r.leaders[p].Load()
		byNode[node] = append(byNode[node], p)
	}
	for _, partitions := range byNode {
		asking.Go(func() {
			for _, p := range partitions {
				a, err := ask(p)
				mu.Lock()
				if failure = cmp.Or(failure, err); err == nil {
					answers = append(answers, a)
				}
				if mu.Unlock(); err != nil {
					return
				}
			}
		})
	}
	asking.Wait()
	return answers, failure
}
