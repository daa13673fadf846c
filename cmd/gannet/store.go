package main

import (
	"context"
	"fmt"
	"strconv"

	"github.com/gannetmq/gannet/client"
)

type storeCommand struct {
	Status  storeStatusCommand  `cmd:"" help:"Show how full a running broker's store is."`
	Check   storeCheckCommand   `cmd:"" help:"Verify the data directory of a broker that is not running."`
	Repair  storeRepairCommand  `cmd:"" help:"Save all that is intact in a damaged data directory."`
	Survive storeSurviveCommand `cmd:"" help:"Let a stopped node go on alone, when most of its cluster is lost for good."`
}

type storeStatusCommand struct {
	jsonFlag
	Broker brokerFlag `embed:""`
}

var storeListing = listing[client.StoreInfo]{
	heading: []string{"MESSAGES", "SIZE", "LIMIT", "USED", "KEPT"},
	row: func(s client.StoreInfo) []string {
		kept := "on disk"
		if s.Transient {
			kept = "in memory"
		}
		used := fmt.Sprintf("%d%%", 100*s.Bytes/max(s.LimitBytes, 1))
		return []string{strconv.Itoa(s.Messages), byteSize(s.Bytes).String(), byteSize(s.LimitBytes).String(), used, kept}
	},
}

func (c *storeStatusCommand) Run() error {
	return c.Broker.administer(func(ctx context.Context, conn *client.Conn) error {
		info, err := conn.Store(ctx)
		if err != nil {
			return err
		}
		if info.Failure != "" {
			note("the store refuses messages: %q", info.Failure)
		}
		return storeListing.print([]client.StoreInfo{info}, c.JSON)
	})
}
