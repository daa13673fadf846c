package rig

import (
	"context"

	"github.com/gannetmq/gannet/codec"
)

// ClusterAddr stands in until the broker has it.
func (s *Site) ClusterAddr() string { return any(s.Broker).(Node0).ClusterAddr() }

// Cluster stands in until the broker has it.
func (s *Site) Cluster(ctx context.Context) (codec.ClusterInfo, error) {
	return any(s.Broker).(Node0).Cluster(ctx)
}

// Node0 is what the broker is about to have.
type Node0 interface {
	ClusterAddr() string
	Cluster(context.Context) (codec.ClusterInfo, error)
}
