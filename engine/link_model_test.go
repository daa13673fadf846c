package engine_test

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// linkModel makes random links and messages, and works out naively what each broker must deliver.
type linkModel struct {
	*crossing
	random    *rand.Rand
	links     []modelLink
	published int
	due       map[*site][]string
}

type modelLink struct {
	client.Link
	from, to *site
}

func TestLinksAgreeWithANaiveModel(t *testing.T) {
	overEachLink(t, forms, func(*crossing) {}, func(x *crossing) {
		seed := fnv.New64a()
		_, _ = seed.Write([]byte(x.t.Name()))
		m := &linkModel{crossing: x, random: rand.New(rand.NewPCG(seed.Sum64(), 0))}
		copies := 0
		for round := range 6 {
			for range 6 {
				m.changeALink()
			}
			if round == 3 && strings.HasSuffix(x.t.Name(), "restarted") {
				x.restart()
			}
			x.awaitUp()
			copies += m.publishAndCompare(40)
		}
		if copies < 50 {
			x.t.Errorf("only %d copies were due", copies)
		}
	})
}

func (m *linkModel) anySite() *site { return []*site{m.near, m.far}[m.random.IntN(2)] }

func (m *linkModel) word() string { return []string{"a", "b"}[m.random.IntN(2)] }

func (m *linkModel) subject() string {
	levels := make([]string, 1+m.random.IntN(3))
	for i := range levels {
		levels[i] = m.word()
	}
	return strings.Join(levels, ".")
}

// randomEnds returns a source, and a target that has its wildcards or none.
func (m *linkModel) randomEnds() (from, to string) {
	source, target := strings.Split(m.subject(), "."), []string{m.word()}
	for i := range source {
		if m.random.IntN(2) == 0 {
			if source[i] = "*"; i == len(source)-1 && m.random.IntN(2) == 0 {
				source[i] = ">"
			}
			target = append(target, source[i])
		} else if m.random.IntN(2) == 0 {
			target = append(target, m.word())
		}
	}
	if m.random.IntN(4) == 0 {
		return strings.Join(source, "."), m.subject()
	}
	return strings.Join(source, "."), strings.Join(target, ".")
}

func (m *linkModel) changeALink() {
	cost := m.random.Uint32N(4)
	if action := m.random.IntN(5); action < 2 && len(m.links) > 0 {
		i := m.random.IntN(len(m.links))
		if l := &m.links[i]; action == 0 {
			l.Cost = cost
			rig.Check(m.t, errorOf(l.from.c.SetLink(l.from.ctx, l.Link)))
		} else {
			rig.Check(m.t, l.from.c.RemoveLink(l.from.ctx, l.Link))
			m.links = slices.Delete(m.links, i, i+1)
		}
		return
	}
	way := &crossing{m.t, m.anySite(), m.anySite()}
	from, to := m.randomEnds()
	l := modelLink{way.ends(from, to, cost), way.near, way.far}
	_, err := l.from.c.AddLink(l.from.ctx, l.Link)
	switch {
	case way.local() && from == to:
		wantError(m.t, "a link to itself", err, client.ErrInvalidSubject)
	case slices.ContainsFunc(m.links, func(o modelLink) bool { return o.From == from && o.To == to && o.from == l.from && o.to == l.to }):
		wantError(m.t, "a second link", err, client.ErrConflict)
	default:
		rig.Check(m.t, err)
		m.links = append(m.links, l)
	}
}

// target returns "" if the subject does not match.
func (l modelLink) target(subject string) string {
	levels, to := strings.Split(subject, "."), l.To
	for _, want := range strings.Split(l.From, ".") {
		switch {
		case len(levels) == 0:
			return ""
		case want == ">":
			return strings.Replace(to, ">", strings.Join(levels, "."), 1)
		case want == "*":
			to = strings.Replace(to, "*", levels[0], 1)
		case want != levels[0]:
			return ""
		}
		levels = levels[1:]
	}
	if len(levels) > 0 {
		return ""
	}
	return to
}

// publishOne returns how many copies it must make.
func (m *linkModel) publishOne() (copies int) {
	s, subjects, cost := m.anySite(), slices.Compact([]string{m.subject(), m.subject()}[:1+m.random.IntN(2)]), m.random.Uint32N(5)
	mode, size := []client.PublishOption{streamed, persistent}[m.random.IntN(2)], []int{8, 8, 100, 4000}[m.random.IntN(4)]
	options := []client.PublishOption{mode, client.Cost(int64(cost)), client.Priority(1 + m.random.IntN(3))}
	if m.random.IntN(4) == 0 {
		options = append(options, client.Any())
	}
	for _, subject := range subjects[1:] {
		options = append(options, client.AlsoTo(subject))
	}
	m.published++
	rig.Check(m.t, errorOf(s.c.PublishAsync(s.ctx, subjects[0], rig.Numbered(m.published, size), options...)))
	for _, subject := range subjects {
		m.due[s] = append(m.due[s], fmt.Sprint(m.published, size, mode == persistent, " ", subject))
		for _, l := range m.links {
			if to := l.target(subject); l.from == s && to != "" && (l.Cost == 0 || cost <= l.Cost) {
				m.due[l.to] = append(m.due[l.to], fmt.Sprint(m.published, size, mode == persistent, " ", subject, " to ", to))
				copies++
			}
		}
	}
	return copies
}

func (m *linkModel) publishAndCompare(count int) (copies int) {
	m.due = map[*site][]string{m.near: nil, m.far: nil}
	inboxes := map[*site]*rig.Inbox{}
	for s := range m.due {
		inboxes[s] = s.subscribe(">")
	}
	for range count {
		copies += m.publishOne()
	}
	for s, in := range inboxes {
		rig.Check(m.t, s.c.Flush(s.ctx))
		in.Await(len(m.due[s]))
	}
	for s, in := range inboxes {
		got := each(in.All(), func(got *client.Message) string {
			return fmt.Sprint(rig.Number(got.Data), len(got.Data), got.Persistent(), " ", journey(got))
		})
		slices.Sort(got)
		if slices.Sort(m.due[s]); !slices.Equal(got, m.due[s]) {
			m.t.Fatalf("with the links %+v\ngot  %q\nwant %q", m.links, got, m.due[s])
		}
	}
	return copies
}
