// Package faults puts Gannet through the faults that brokers meet in service:
// frozen receivers, killed publishers, slow links, crowds of logins, exhausted
// descriptors, power cuts, full disks, failed fsyncs, flipped bits. Each test
// numbers its payloads, and checks for loss, repeats and order. The files named
// mqtt_* put MQTT clients through the same, and those named cluster_* put
// clusters through dying leaders, split networks and lost disks.
//
// The tests use the gannet binary where they need a process to signal or to
// measure, and an embedded broker otherwise. The binary has no hooks for them:
// its system calls are held or failed from outside, with seccomp.
//
// They need Linux 5.19, and a limit of some 10,000 descriptors. Those that fill
// a disk or cut its power also need root, loop devices and mkfs.ext4. A test
// that cannot run prints SKIPPED and the reason, or fails if -strict is given or
// CI is set.
//
//	make system
//	make crash [KILLS=200] [CUTS=50] [SEED=n]
//	make chaos [RUNS=9] [STEPS=40] [BLACKOUTS=20] [PLANTED=true] [SEED=n]
//	make soak [SOAK=20m] [ONLY=broker|cluster] [SEED=n]
//
// The second is the crash run, TestCrashRun. Its seed decides at which system
// call each crash comes, but not how the threads interleave until then.
//
// The third is the tests named TestCluster. Its seed decides the faults of
// TestClusterChaos, with their victims and lengths.
//
// The fourth is TestSoak. Its seed decides the kills, and the node and transport
// of each errand.
//
// With go test, give -tags system and -count=1. Without -count, a change to the
// binary alone would get a cached result.
package faults
