package relay

import (
	"cmp"
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/route"
)

// These are the methods of a courier.Courier, for the store as a whole.

// ReviewAccess is for the partitions that this node leads.
func (r *Relay) ReviewAccess() {
	for _, p := range r.back.led() {
		p.courier.ReviewAccess()
	}
	r.back.openLetters()
}

// ReviewTopics is for those too.
func (r *Relay) ReviewTopics() {
	for _, p := range r.back.led() {
		p.courier.ReviewTopics()
	}
}

// Obstacle is that of a node which is cut off, or of a partition that it leads. A few that have no leader are no better elsewhere.
func (r *Relay) Obstacle() (err error) {
	if lacking := r.leaderless(); (codec.Nodes{Partitions: len(r.leaders), Leaderless: len(lacking)}).IsCutOff() {
		return errNoLeader(lacking[0])
	}
	for _, p := range r.back.led() {
		err = cmp.Or(err, p.courier.Obstacle())
	}
	return err
}

// ClearTopic needs all partitions.
func (r *Relay) ClearTopic(namespace route.Name, name string, purge bool) (count int, err error) {
	counts, err := clearTopic.insist(r, clearing{namespace, name, purge})
	return sum(counts), err
}

// OpenLinks needs all partitions, and clears no others.
func (r *Relay) OpenLinks(names []route.Name, _ bool) error {
	_, err := openLinks.insist(r, names)
	return err
}

// CloseLink leaves the backlog in a partition without a leader to expire.
func (r *Relay) CloseLink(name route.Name) { _, _ = closeLink.insist(r, name) }

// LinkBacklog leaves out the partitions that do not answer, as do the other counts.
func (r *Relay) LinkBacklog(name route.Name) (backlog codec.Backlog, lost uint64) {
	for _, b := range backlogOfLink.glance(r, name) {
		addBacklog(&backlog, b.Backlog)
		lost += b.Lost
	}
	return backlog, lost
}

// Status is of the partitions that this node leads, so that those of all nodes add up. Only durables are in each.
func (r *Relay) Status() *codec.StoreStatus {
	all := new(codec.StoreStatus)
	for _, p := range r.back.led() {
		s := p.courier.Status()
		addStore(&all.StoreInfo, &s.StoreInfo)
		all.Durables, all.OwedBytes, all.Queued = max(all.Durables, s.Durables), all.OwedBytes+s.OwedBytes, all.Queued+s.Queued
		all.Fsync.Merge(&s.Fsync)
	}
	if lacking := r.leaderless(); len(lacking) > 0 {
		all.Failure = errNoLeader(lacking[0]).Error()
	}
	return all
}

// Subjects returns a page from each partition.
func (r *Relay) Subjects(namespace route.Name, request *codec.Admin) ([]codec.SubjectInfo, error) {
	pages, err := subjects.insist(r, listing{namespace, request})
	return slices.Concat(pages...), err
}

// OwedByUser is a sum.
func (r *Relay) OwedByUser(storedName string) int64 { return sum(owedByUser.glance(r, storedName)) }

// OwedByNamespace has sums.
func (r *Relay) OwedByNamespace() map[codec.Namespace]int64 {
	owed := map[codec.Namespace]int64{}
	for _, o := range slices.Concat(owedByNamespace.glance(r, none{})...) {
		owed[o.Namespace] += o.Bytes
	}
	return owed
}

func sum[T int | int64](values []T) (total T) {
	for _, v := range values {
		total += v
	}
	return total
}
