package engine

import "github.com/gannetmq/gannet/codec"

// area is the part of the broker that serves an ADMIN request.
type area uint8

const (
	storeArea area = iota
	accountsArea
	topicsArea
	linksArea
	clusterArea
	overviewArea
	backupArea
)

// areas leaves out the operations of the store, which also refuses those that are unknown.
var areas = map[codec.Operation]area{
	codec.AddUser:        accountsArea,
	codec.SetUser:        accountsArea,
	codec.RemoveUser:     accountsArea,
	codec.DescribeUser:   accountsArea,
	codec.ListUsers:      accountsArea,
	codec.ListNamespaces: accountsArea,
	codec.SetNamespace:   accountsArea,

	codec.CreateTopic:   topicsArea,
	codec.SetTopic:      topicsArea,
	codec.DeleteTopic:   topicsArea,
	codec.DescribeTopic: topicsArea,
	codec.ListTopics:    topicsArea,

	codec.AddLink:    linksArea,
	codec.SetLink:    linksArea,
	codec.RemoveLink: linksArea,
	codec.ListLinks:  linksArea,

	codec.DescribeCluster: clusterArea,
	codec.DrainNode:       clusterArea,
	codec.RemoveNode:      clusterArea,

	codec.DescribeStatus:    overviewArea,
	codec.ListHistory:       overviewArea,
	codec.ListConnections:   overviewArea,
	codec.Disconnect:        overviewArea,
	codec.ListSubscriptions: overviewArea,
	codec.ListSubjects:      overviewArea,
	codec.ListEvents:        overviewArea,
	codec.ListLicences:      overviewArea,

	codec.BeginBackup: backupArea,
	codec.ReadBackup:  backupArea,
	codec.EndBackup:   backupArea,
}
