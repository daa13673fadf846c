package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/admin"
)

const (
	// The most ADMIN requests of a connection that wait for the store, and for the catalog. Each can be much work.
	maxAdmins   = 1 << 10
	maxManaging = 1 << 6
)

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

func (c *conn) awaitsCatalog() bool { return c.custody != nil && c.custody.managing > 0 }

func (c *conn) manage(request *codec.Admin) {
	c.custody.managing++
	log, from := c.log(), requester{conn: c, then: c.grant}
	if request.Operation.OnlyLooks() {
		from.begun = c.listBegun(request)
	}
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
