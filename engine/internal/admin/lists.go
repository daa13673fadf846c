package admin

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

// page is a part of a list. Next is empty for the last.
type page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next"`
}

// pageOf takes up to limit of some items, which are all that follow, or at least one more.
func pageOf[T any](items []T, limit int, cursor func(T) string) page[T] {
	if len(items) <= limit {
		return page[T]{Items: items}
	}
	return page[T]{items[:limit], cursor(items[limit-1])}
}

// list is an operation that gives items.
type list[T any] struct {
	operation codec.Operation
	// read returns an item's content, or nil.
	read   func(codec.Item) *T
	cursor func(*T) string
	// byName says that the cursor is the name, and that the broker may leave it to its client to look for a match there.
	byName bool
	// cursors, unless nil, is the form of those that the broker makes up. It takes any other for a place too.
	cursors *regexp.Regexp
}

var hexCursor = regexp.MustCompile(`^[0-9a-f]{16}$`)

func (l list[T]) page(c *call, conn *client.Conn) (page[*T], error) {
	q := &c.query
	if q.after != "" && l.cursors != nil && !l.cursors.MatchString(q.after) {
		return page[*T]{}, badCursor(q.after)
	}
	request := codec.Admin{Operation: l.operation, After: q.after, Match: q.match, Connection: q.connection, Deepest: q.deepest}
	var found []*T
	for more := true; more && len(found) <= q.limit; {
		request.Limit = min(q.limit+1-len(found), codec.MaxPageItems)
		if l.byName && q.match != "" { // few may match
			request.Limit = codec.MaxPageItems
		}
		items, err := conn.Administer(c.ctx, request)
		if err != nil {
			return page[*T]{}, err
		}
		for _, item := range items {
			value := l.read(item)
			if request.After = l.cursor(value); !l.byName || strings.Contains(request.After, q.match) {
				found = append(found, value)
			}
		}
		if q.deepest {
			return page[*T]{Items: found[:min(len(found), q.limit)]}, nil
		}
		more = len(items) == request.Limit || l.byName && len(items) > 0
	}
	return pageOf(found, q.limit, l.cursor), nil
}

var (
	connectionList = list[codec.ConnectionInfo]{operation: codec.ListConnections, cursors: hexCursor,
		read: func(i codec.Item) *codec.ConnectionInfo { return i.Connection }, cursor: func(c *codec.ConnectionInfo) string { return c.Cursor }}
	subscriptionList = list[codec.SubscriptionInfo]{operation: codec.ListSubscriptions, cursors: hexCursor,
		read: func(i codec.Item) *codec.SubscriptionInfo { return i.Subscription }, cursor: func(s *codec.SubscriptionInfo) string { return s.Cursor }}
	subjectList = list[codec.SubjectInfo]{operation: codec.ListSubjects,
		read: func(i codec.Item) *codec.SubjectInfo { return i.Subject }, cursor: func(s *codec.SubjectInfo) string { return s.Subject }}
	eventList = list[codec.Event]{operation: codec.ListEvents,
		read: func(i codec.Item) *codec.Event { return i.Event }, cursor: func(e *codec.Event) string { return strconv.FormatUint(e.ID, 10) }}

	userList = list[codec.UserInfo]{operation: codec.ListUsers, byName: true,
		read: func(i codec.Item) *codec.UserInfo { return i.User }, cursor: func(u *codec.UserInfo) string { return u.Name }}
	namespaceList = list[codec.NamespaceInfo]{operation: codec.ListNamespaces, byName: true,
		read: func(i codec.Item) *codec.NamespaceInfo { return i.Namespace }, cursor: func(n *codec.NamespaceInfo) string { return n.Namespace.String() }}
	licenceList = list[codec.LicenceInfo]{operation: codec.ListLicences, byName: true,
		read: func(i codec.Item) *codec.LicenceInfo { return i.Licence }, cursor: func(l *codec.LicenceInfo) string { return l.Namespace.String() }}
	durableList = list[codec.DurableInfo]{operation: codec.ListDurables, byName: true,
		read: func(i codec.Item) *codec.DurableInfo { return i.Durable }, cursor: func(d *codec.DurableInfo) string { return d.Name }}
	queueList = list[codec.QueueInfo]{operation: codec.ListQueues, byName: true,
		read: func(i codec.Item) *codec.QueueInfo { return i.Queue }, cursor: func(q *codec.QueueInfo) string { return q.Subject }}
	topicList = list[codec.Topic]{operation: codec.ListTopics, byName: true,
		read: func(i codec.Item) *codec.Topic { return i.Topic }, cursor: func(t *codec.Topic) string { return t.Name }}
	linkList = list[codec.LinkInfo]{operation: codec.ListLinks, byName: true,
		read: func(i codec.Item) *codec.LinkInfo { return i.Link }, cursor: func(l *codec.LinkInfo) string { return l.Name }}
)

func history(c *call, conn *client.Conn) (p page[codec.Status], err error) {
	after, err := instant(cmp.Or(c.query.after, time.Time{}.Format(time.RFC3339)))
	if err != nil {
		return p, badCursor(c.query.after)
	}
	all, err := conn.History(c.ctx, slices.MaxFunc([]time.Time{after, c.query.since}, time.Time.Compare))
	return pageOf(all, c.query.limit, func(s codec.Status) string { return s.Time.UTC().Format(time.RFC3339Nano) }), err
}

func badCursor(after string) error {
	return badRequest.because("the parameter after is %.80q, and must be the next of a page of this list", after)
}
