package courier

import "github.com/gannetmq/gannet/engine/internal/disk"

// Snapshot is that of the partition.
func (c *Courier) Snapshot() (*disk.Snapshot, []disk.KeyID, error) { return c.partition.Snapshot() }
