package paging

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// reader reads a list in which each name is twice.
type reader struct {
	memo  Memo[int, struct{}]
	names []string
	looks int
}

func newReader(count int) *reader {
	r := new(reader)
	for n := range count {
		r.names = append(r.names, fmt.Sprintf("%06d", n))
	}
	return r
}

func (r *reader) page(after string, since time.Time, limit int) (names []string) {
	for name := range r.memo.After(0, after, since, func(p *Page[struct{}]) {
		r.looks++
		for _, name := range slices.Backward(slices.Concat(r.names, r.names)) {
			p.Add(name, struct{}{})
		}
	}) {
		if names = append(names, name); len(names) == limit {
			break
		}
	}
	return names
}

func TestAWholeListTakesTwoLooksAtAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, limit := range []int{7, 1000, 1500} {
			r, since := newReader(20_000), time.Now()
			var all []string
			for page := r.page("", since, limit); len(page) > 0; page = r.page(all[len(all)-1], since, limit) {
				all = append(all, page...)
			}
			if !slices.Equal(all, r.names) || r.looks != 2 {
				t.Errorf("pages of %d gave %d names in %d looks", limit, len(all), r.looks)
			}
		}
	})
}

func TestAnOrderIsNeitherOlderThanItsListNorKeptForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReader(2)
		r.page("000000", time.Now(), 10)
		time.Sleep(time.Millisecond)
		r.names = append(r.names, "new")
		if got := r.page("000001", time.Now(), 10); !slices.Equal(got, []string{"new"}) {
			t.Errorf("a list that began later has %v", got)
		}
		time.Sleep(leastKept)
		if synctest.Wait(); len(r.memo.kept) > 0 {
			t.Error("it is still kept")
		}
	})
}
