package engine

import (
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/admin"
	"github.com/gannetmq/gannet/engine/internal/catalog"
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
	// begun is when it asked for the first page, if the request is for a list.
	begun time.Time
}

func (r requester) isAdmin() bool { return r.conn.isAdmin(r.then) }

// seesAll reports whether lists leave nothing out for it.
func (r requester) seesAll() bool { return r.role(r.then) != admin.Member }

func (r requester) namespace() codec.Namespace { return r.conn.namespace.Name() }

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
