package main

import (
	"context"
	"strconv"

	"github.com/gannetmq/gannet/client"
)

type subjectCommand struct {
	List subjectListCommand `cmd:"" help:"List the namespace's subjects that have stored messages, or have lately been published to."`
}

type subjectListCommand struct {
	Page pageFlags `embed:""`
	jsonFlag
	Broker brokerFlag `embed:""`
}

var subjectListing = listing[client.SubjectInfo]{
	heading: []string{"SUBJECT", "SUBSCRIPTIONS", "STORED", "QUEUED", "RETAINED"},
	row: func(s client.SubjectInfo) []string {
		return []string{s.Subject, strconv.Itoa(s.Subscriptions), strconv.Itoa(s.Stored), strconv.Itoa(s.Queued), yesOrNo(s.Retained)}
	},
	none: "there are no subjects in use",
}

func (c *subjectListCommand) Run() error {
	return c.Broker.administer(func(ctx context.Context, conn *client.Conn) error {
		all, err := pages[client.SubjectInfo]{conn.Subjects, func(s client.SubjectInfo) string { return s.Subject }}.collect(ctx, c.Page)
		if err != nil {
			return err
		}
		return subjectListing.matching(c.Page).print(all, c.JSON)
	})
}
