package admin

import (
	"context"
	"net/http"
	"strings"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

// These make handlers of a client's methods. They differ in whether the request and the answer have a body.

func gives[T any](ask func(*call, *client.Conn) (T, error)) handler {
	return func(c *call) error {
		result, err := c.use(func(conn *client.Conn) (T, error) { return ask(c, conn) })
		if err == nil {
			c.answer(http.StatusOK, result)
		}
		return err
	}
}

func does(change func(*call, *client.Conn) error) handler {
	return func(c *call) error {
		_, err := c.use(func(conn *client.Conn) (struct{}, error) { return struct{}{}, change(c, conn) })
		if err == nil {
			c.done()
		}
		return err
	}
}

func takes[B any](change func(*client.Conn, context.Context, B) error) handler {
	return func(c *call) error {
		body, err := c.decode[B](codec.MaxDocumentBytes)
		if err != nil {
			return err
		}
		return does(func(c *call, conn *client.Conn) error { return change(conn, c.ctx, body) })(c)
	}
}

func exchanges[B, T any](change func(*client.Conn, context.Context, B) (T, error)) handler {
	return func(c *call) error {
		body, err := c.decode[B](codec.MaxDocumentBytes)
		if err != nil {
			return err
		}
		return gives(func(c *call, conn *client.Conn) (T, error) { return change(conn, c.ctx, body) })(c)
	}
}

type count struct {
	Count uint64 `json:"count"`
}

func counts(change func(*client.Conn, context.Context, string) (int, error)) handler {
	return gives(func(c *call, conn *client.Conn) (count, error) {
		n, err := change(conn, c.ctx, c.query.pattern)
		return count{uint64(n)}, err
	})
}

func ofDeadLetters(next handler) handler {
	return func(c *call) error {
		if err := codec.CheckPattern(c.query.pattern); err != nil {
			return err
		}
		c.query.pattern = client.DeadLetters(c.query.pattern)
		return next(c)
	}
}

func status(c *call, conn *client.Conn) (codec.Status, error)       { return conn.Status(c.ctx) }
func store(c *call, conn *client.Conn) (codec.StoreInfo, error)     { return conn.Store(c.ctx) }
func cluster(c *call, conn *client.Conn) (codec.ClusterInfo, error) { return conn.Cluster(c.ctx) }
func user(c *call, conn *client.Conn) (codec.UserInfo, error)       { return conn.User(c.ctx, c.query.name) }
func topic(c *call, conn *client.Conn) (codec.Topic, error)         { return conn.Topic(c.ctx, c.query.name) }

func disconnect(c *call, conn *client.Conn) error    { return conn.Disconnect(c.ctx, c.query.connection) }
func drainNode(c *call, conn *client.Conn) error     { return conn.DrainNode(c.ctx, c.query.node) }
func removeNode(c *call, conn *client.Conn) error    { return conn.RemoveNode(c.ctx, c.query.node) }
func removeUser(c *call, conn *client.Conn) error    { return conn.RemoveUser(c.ctx, c.query.name) }
func removeDurable(c *call, conn *client.Conn) error { return conn.RemoveDurable(c.ctx, c.query.name) }
func removeLink(c *call, conn *client.Conn) error    { return conn.RemoveLink(c.ctx, c.query.link) }

func deleteTopic(c *call, conn *client.Conn) error {
	return conn.DeleteTopic(c.ctx, c.query.name, c.query.purge)
}

type account struct {
	codec.User
	Password string `json:"password"`
}

func withPassword(put func(*client.Conn, context.Context, codec.User, string) error) func(*client.Conn, context.Context, account) error {
	return func(conn *client.Conn, ctx context.Context, a account) error {
		return put(conn, ctx, a.User, a.Password)
	}
}

func setNamespace(c *call) error {
	namespace, err := codec.ParseNamespace(c.query.name)
	if err != nil {
		return err
	}
	return takes(func(conn *client.Conn, ctx context.Context, limits codec.Limits) error {
		return conn.SetNamespace(ctx, namespace, limits)
	})(c)
}

type decision struct {
	Allowed bool   `json:"allowed"`
	Rule    string `json:"rule"`
}

func can(c *call, conn *client.Conn) (d decision, err error) {
	address, err := addressOf(c.query.subject)
	if err != nil {
		return d, err
	}
	info, err := user(c, conn)
	if err != nil {
		return d, err
	}
	d.Allowed, d.Rule, err = info.Decide(c.query.writes, address)
	return d, err
}

// addressOf reads a subject, or a channel that is spelled as in a rule.
func addressOf(text string) (codec.Address, error) {
	if name, isChannel := strings.CutPrefix(text, codec.ChannelPrefix); isChannel {
		channel, err := codec.ParseChannel(name)
		return codec.AppendChannel(nil, channel), err
	}
	if err := codec.CheckSubject(text); err != nil {
		return nil, err
	}
	return codec.AppendSubject(nil, text), nil
}
