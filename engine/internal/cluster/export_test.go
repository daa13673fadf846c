package cluster

import "time"

func (n *Node) SetEnforceTime(limit time.Duration) { n.enforceTime = limit }
