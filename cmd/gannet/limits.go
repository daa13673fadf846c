package main

import (
	"fmt"

	"github.com/gannetmq/gannet/codec"
)

// limitFlags is the limits of a user or a namespace.
type limitFlags struct {
	MaxConnections   *int      `placeholder:"N" help:"The most connections. 0 is no limit."`
	MaxSubscriptions *int      `placeholder:"N" help:"The most subscriptions, of all connections together. 0 is no limit."`
	MaxStored        *byteSize `placeholder:"SIZE" help:"The most stored messages that are still owed to somebody. 0 is no limit."`
}

// over returns the limits with those changed that a flag names.
func (f limitFlags) over(old codec.Limits) codec.Limits {
	return codec.Limits{
		Connections:   valueOr(f.MaxConnections, old.Connections),
		Subscriptions: valueOr(f.MaxSubscriptions, old.Subscriptions),
		StoredBytes:   int64(valueOr(f.MaxStored, byteSize(old.StoredBytes))),
	}
}

func (f limitFlags) check() error { return f.over(codec.Limits{}).Check() }

var usageHeading = []string{"CONNECTIONS", "SUBSCRIPTIONS", "STORED"}

// usageCells shows what is used, as "3", or "3/10" where there is a limit.
func usageCells(usage, limits codec.Limits) []string {
	return []string{
		usageCell(usage.Connections, limits.Connections),
		usageCell(usage.Subscriptions, limits.Subscriptions),
		usageCell(byteSize(usage.StoredBytes), byteSize(limits.StoredBytes)),
	}
}

func usageCell[T int | byteSize](used, limit T) string {
	if limit == 0 {
		return fmt.Sprint(used)
	}
	return fmt.Sprintf("%v/%v", used, limit)
}
