package catalog

import (
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/gannetmq/gannet/codec"
)

func wantApplied(t *testing.T, c *Catalog, entry []byte, want bool) {
	t.Helper()
	if applied, err := c.Apply(entry); applied != want || err != nil {
		t.Fatalf("applied is %v, %v", applied, err)
	}
}

func TestOfTwoEntriesForOneRevisionOnlyTheFirstCounts(t *testing.T) {
	c := InMemory()
	first, _, err := c.Prepare(AddUser(codec.User{Name: "a"}, "hash"))
	must(t, err)
	second, _, err := c.Prepare(AddUser(codec.User{Name: "b"}, "hash"))
	must(t, err)
	wantApplied(t, c, first, true)
	wantApplied(t, c, second, false)
	wantApplied(t, c, first, false)
	if names := c.Names(); !slices.Equal(names, []string{"a"}) {
		t.Errorf("the users are %v", names)
	}
}

func TestAWholeStateTakesAwayWhatItLacksAndDisturbsNoOtherUser(t *testing.T) {
	leader, laggard := InMemory(), InMemory()
	topic, link, namespace := &Topic{Topic: codec.Topic{Name: "t"}}, local("l", ""), codec.Namespace{Group: "g"}
	must(t, errors.Join(
		leader.Make(AddUser(codec.User{Name: "stays"}, "hash")), leader.Make(AddUser(codec.User{Name: "goes"}, "hash")),
		leader.Make(PutTopic(topic)), leader.Make(PutLink(link, LinkSession())), leader.Make(SetNamespace(namespace, codec.Limits{Connections: 1})),
	))
	old := leader.Whole()
	wantApplied(t, laggard, old, true)
	laggard.TakeNews()
	stays, goes := laggard.Account("stays").Grant(), laggard.Account("goes")

	must(t, errors.Join(
		leader.Make(RemoveUser("goes")), leader.Make(DeleteTopic(topic.Key())), leader.Make(RemoveLink(link.Key)), leader.Make(SetNamespace(namespace, codec.Limits{})),
	))
	wantApplied(t, laggard, leader.Whole(), true)
	wantApplied(t, laggard, old, false)
	if news, want := laggard.TakeNews(), (News{UsersChanged: true, Topics: []Key{topic.Key()}, Links: []Key{link.Key}}); !reflect.DeepEqual(news, want) {
		t.Errorf("the news is %+v", news)
	}
	if !goes.Grant().Revoked || laggard.Account("stays").Grant() != stays {
		t.Error("it has kept the wrong user as it was")
	}
	if got, want := laggard.Whole(), leader.Whole(); string(got) != string(want) {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzApply(f *testing.F) {
	f.Add([]byte(`{"revision":1,"heir":"a","put":[{"name":"a","admin":true,"hash":"h","revision":1}],"roster":{}}`))
	f.Add([]byte(`{"revision":9,"whole":true,"topics":[{"name":"t"}],"links":[{"from":"a","to":"b"}],"remove":"x"}`))
	f.Fuzz(func(t *testing.T, entry []byte) {
		c := InMemory()
		if applied, _ := c.Apply(entry); applied {
			wantApplied(t, c, entry, false)
			wantApplied(t, InMemory(), c.Whole(), true)
		}
	})
}
