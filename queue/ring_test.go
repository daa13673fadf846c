package queue_test

import (
	"runtime"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/gannetmq/gannet/queue"
)

func TestRingAgreesWithASlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ring, next := queue.NewRing[int](), 0
		var model []int
		t.Repeat(map[string]func(*rapid.T){
			"push": func(t *rapid.T) {
				for range rapid.IntRange(1, 70).Draw(t, "count") {
					next++
					ring.Push(&next)
					model = append(model, next)
				}
			},
			"pop": func(t *rapid.T) {
				for range rapid.IntRange(0, len(model)).Draw(t, "count") {
					if got := ring.Front(); got == nil || *got != model[0] {
						t.Fatalf("the front is not %d", model[0])
					}
					ring.Pop()
					model = model[1:]
				}
			},
			"": func(t *rapid.T) {
				if (ring.Front() == nil) != (len(model) == 0) {
					t.Fatalf("the front is %v with %d items", ring.Front(), len(model))
				}
			},
		})
	})
}

// Many short-lived rings, because the move to a larger array is the delicate step.
func TestRingHandsItemsToAnotherGoroutineInOrder(t *testing.T) {
	const rings, items = 200, 1000
	for range rings {
		ring := queue.NewRing[[2]int]()
		var producer sync.WaitGroup
		producer.Go(func() {
			for n := range items {
				ring.Push(&[2]int{n, -n})
				if n%97 == 0 {
					runtime.Gosched()
				}
			}
		})
		for n := range items {
			for ring.Front() == nil {
				runtime.Gosched()
			}
			if got := *ring.Front(); got != [2]int{n, -n} {
				t.Fatalf("item %d is %v", n, got)
			}
			ring.Pop()
		}
		producer.Wait()
	}
}
