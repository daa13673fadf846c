package engine_test

import (
	"fmt"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestAListOfSubjectsHasAllThatWereThereWhenItBegan(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	var want []string
	for round := range 2 {
		for n := range 2500 {
			subject := fmt.Sprintf("s.%d.%04d", round, n)
			if want = append(want, subject); n%2 == 0 {
				rig.Check(t, s.c.Publish(s.ctx, subject, nil))
			} else {
				rig.Check(t, errorOf(s.c.PublishAsync(s.ctx, subject, nil, persistent)))
			}
		}
		rig.Check(t, s.c.Flush(s.ctx))
		var got []string
		for after := ""; ; after = got[len(got)-1] {
			page, err := s.c.Subjects(s.ctx, client.Page{After: after})
			if rig.Check(t, err); len(page) == 0 {
				break
			}
			for _, info := range page {
				got = append(got, info.Subject)
			}
		}
		wantEqual(t, "the subjects", got, want)
	}
}

func TestALaterPageIsFullThoughSomeHaveEnded(t *testing.T) {
	s := newSite(t, engine.StoreConfig{})
	var all []*rig.Inbox
	for n := range 9 {
		all = append(all, rig.Subscribe(t, s.c, fmt.Sprint("s.", n)))
	}
	after := ""
	wantPage := func(want ...string) {
		t.Helper()
		page, err := s.c.Subscriptions(s.ctx, 0, client.Page{After: after, Limit: 2})
		rig.Check(t, err)
		var got []string
		for _, info := range page {
			got, after = append(got, info.Pattern), info.Cursor
		}
		wantEqual(t, "the page", got, want)
	}
	wantPage("s.0", "s.1")
	wantPage("s.2", "s.3")
	for _, in := range all[4:7] {
		in.All()
	}
	rig.Check(t, s.c.Flush(s.ctx))
	wantPage("s.7", "s.8")
	wantPage()
}
