//go:build !race

package engine_test

import (
	"fmt"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestAListOfTopicsThatTakesSeveralAnswersIsWhole(t *testing.T) {
	const makers, share = 10, 1001
	s := newSite(t, engine.StoreConfig{Transient: true})
	topics := make([]client.Topic, makers*share)
	var all []chan error
	for i := range makers {
		all = append(all, aside(func() (err error) {
			for n := i * share; n < (i+1)*share && err == nil; n++ {
				topics[n].Name = fmt.Sprintf("t.%05d", n)
				err = s.c.CreateTopic(s.ctx, topics[n])
			}
			return err
		}))
	}
	for _, done := range all {
		rig.Check(t, <-done)
	}
	wantTopics(t, s.c, topics...)
}
