package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/admin"
	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/paging"
)

const (
	// The most ADMIN requests of a connection that wait for the store, and for the catalog. Each can be much work.
	maxAdmins   = 1 << 10
	maxManaging = 1 << 6

	// An answer that lists users ends with the one that brings it to so many rules.
	pageRules = 2 * codec.MaxRules
)

// roleOf returns that of a user. Without users, the HTTP API is only for this machine, which may always look.
func (b *Broker) roleOf(grant *catalog.Grant, overHTTP bool) admin.Role {
	switch anonymous := grant.Name == codec.Anonymous; {
	case grant.Admin || anonymous && b.onLoopback && (!b.isNode() || !b.node.IsExposed()):
		return admin.Administrator
	case grant.Viewer || anonymous && overHTTP:
		return admin.Viewer
	}
	return admin.Member
}

// role goes by the user's newest grant, given one under which it was logged in. Any goroutine may call it.
func (c *conn) role(then *catalog.Grant) admin.Role {
	grant := c.session.Grant()
	if c.checkLogin(then, grant, c.namespace.Name()) != nil {
		return admin.Member
	}
	return c.loop.broker.roleOf(grant, c.inside != nil)
}

func (c *conn) isAdmin(then *catalog.Grant) bool { return c.role(then) == admin.Administrator }

// requester is a connection as the work on its request sees it, off its loop.
type requester struct {
	*conn
	// then is its grant at the time of the request.
	then *catalog.Grant
}

func (r requester) isAdmin() bool { return r.conn.isAdmin(r.then) }

// seesAll reports whether lists leave nothing out for it.
func (r requester) seesAll() bool { return r.role(r.then) != admin.Member }

func (r requester) namespace() codec.Namespace { return r.conn.namespace.Name() }

// wantsAfter picks the topics or links of its namespace whose names follow one.
func (r requester) wantsAfter(name string) func(catalog.Key) bool {
	return func(key catalog.Key) bool { return key.Name > name && key.Namespace == r.namespace() }
}

// more keeps a part of a long request. Only an administrator needs those, or may take up the memory.
func (c *conn) more(frame codec.Frame) error {
	k := c.keep()
	if k.tooLong = k.tooLong || len(k.more) > codec.MaxFrameBytes && !c.isAdmin(c.grant); k.tooLong {
		k.more = nil
		return nil
	}
	return k.more.Add(frame)
}

func (c *conn) administer(frame codec.Frame) error {
	k := c.keep()
	if k.tooLong {
		k.tooLong = false
		c.reply(codec.DocumentToken(frame), nil, c.notAdmin("so long a request"))
		return nil
	}
	request, err := codec.ParseAdmin(frame, &k.more)
	if err != nil {
		return err
	}
	if areas[request.Operation] == backupArea {
		c.manageBackup(&request)
		return nil
	}
	var refusal error
	operation, role := request.Operation, c.role(c.grant)
	privileged := role == admin.Administrator || role == admin.Viewer && operation.OnlyLooks()
	switch manages := areas[operation] != storeArea; {
	case !privileged && c.needsAdmin(&request):
		refusal = c.notAdmin(fmt.Sprintf("the operation %.40q", operation))
	case request.Limit < 0 || request.Limit > codec.MaxPageItems:
		refusal = codec.CheckRange("the limit", request.Limit, 0, codec.MaxPageItems)
	case request.Deepest && request.After != "":
		refusal = codec.Errorf(codec.CodeOutOfRange, "a list of the deepest has one part, so it cannot go on after a name")
	case !manages && c.loop.port == nil:
		refusal = errNoStore
	case k.asked >= maxAdmins || k.managing >= maxManaging:
		refusal = codec.Errorf(codec.CodeBusy, "%d requests of this connection wait; try again", k.asked+k.managing)
	case manages:
		c.manage(&request)
	default:
		if privileged && !operation.OnlyLooks() && operation != codec.PutDurable {
			c.log().Info("asked to change the store", "operation", operation, "of", cmp.Or(request.Pattern, request.Durable.Name))
		}
		c.ask().Administer(request, privileged)
	}
	if refusal != nil {
		c.reply(request.Token, nil, refusal)
	}
	return nil
}

// needsAdmin leaves to any user what is confined to its own durables, links and subjects.
func (c *conn) needsAdmin(request *codec.Admin) bool {
	switch request.Operation {
	case codec.ListDurables, codec.PutDurable, codec.RemoveDurable, codec.ListQueues, codec.ListTopics, codec.DescribeTopic:
		return false
	case codec.DescribeUser:
		return request.User.Name != c.session.Name
	default:
		return areas[request.Operation] != linksArea
	}
}

func (c *conn) notAdmin(what string) error {
	if c.session.Name == codec.Anonymous {
		return codec.Errorf(codec.CodeForbidden, "%s is for administrators, and a broker without users has them only while it, and each node of its cluster, listens on loopback", what)
	}
	return codec.Errorf(codec.CodeForbidden, "%s is for administrators, and the user %q is none", what, c.session.Name)
}

func (c *conn) awaitsCatalog() bool { return c.custody != nil && c.custody.managing > 0 }

func (c *conn) manage(request *codec.Admin) {
	c.custody.managing++
	log, from := c.log(), requester{c, c.grant}
	c.aside(func(ctx context.Context) func() {
		items, changed, err := from.loop.broker.serve(ctx, from, request)
		if errors.Is(err, context.Canceled) {
			err = errShuttingDown
		} else if isMade(err) && changed != "" {
			log.Info("changed the catalog", "operation", request.Operation, "of", changed)
		}
		return func() {
			c.custody.managing--
			c.reply(request.Token, items, err)
			if c.reviewAccess() {
				c.sendRules()
			}
		}
	})
}

// serve answers a request, and names what that changes.
func (b *Broker) serve(ctx context.Context, from requester, request *codec.Admin) (items []codec.Item, changed string, err error) {
	switch areas[request.Operation] {
	case topicsArea:
		return b.topics.serve(ctx, from, request)
	case overviewArea:
		items, err = b.oversee(from, request)
		return items, "", err
	case clusterArea:
		items, err = b.serveCluster(ctx, from, request)
		return items, "", err
	case linksArea:
		return b.links.serve(ctx, from, request)
	default:
		accounts := *b.accounts
		accounts.requester = from
		return accounts.serve(ctx, request)
	}
}

func (a *Accounts) serve(ctx context.Context, request *codec.Admin) (items []codec.Item, changed string, err error) {
	switch user := request.User; request.Operation {
	case codec.AddUser:
		return nil, user.Name, a.AddUser(ctx, user, string(request.Password))
	case codec.SetUser:
		return nil, user.Name, a.SetUser(ctx, user, string(request.Password))
	case codec.RemoveUser:
		return nil, user.Name, a.RemoveUser(ctx, user.Name)
	case codec.SetNamespace:
		return nil, request.Namespace.String(), a.SetNamespace(ctx, request.Namespace, request.Limits)
	case codec.DescribeUser:
		info, err := a.User(ctx, user.Name)
		return []codec.Item{{User: &info}}, "", err
	case codec.ListUsers:
		return a.pageOfUsers(ctx, request), "", nil
	default:
		page := paging.New[codec.Item](request.After, request.Limit)
		for _, info := range a.namespaces() {
			page.Add(info.Namespace.String(), codec.Item{Namespace: &info})
		}
		return page.Items(), "", nil
	}
}

func (a *Accounts) pageOfUsers(ctx context.Context, request *codec.Admin) (items []codec.Item) {
	page := paging.New[string](request.After, request.Limit)
	for _, name := range a.catalog.Names() {
		page.Add(name, name)
	}
	rules := 0
	for u := range a.usersNamed(ctx, page.Items()) {
		items = append(items, codec.Item{User: &u})
		if rules += u.Read.Len() + u.Write.Len() + len(u.Namespaces); rules >= pageRules {
			break
		}
	}
	return items
}

// reply ends a request that has a token.
func (c *conn) reply(token uint32, items []codec.Item, refusal error) {
	if c.state != open {
		return
	}
	if errors.Is(refusal, codec.CodeForbidden) {
		_ = c.logDenial(refusal)
	}
	for i := 0; i < len(items) && refusal == nil; i++ {
		items[i].Token = token
		c.putFrames(items[i].Append(nil))
	}
	c.report()
	c.answer(token, refusal)
}
