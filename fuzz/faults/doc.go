// Package faults puts Gannet through the faults that brokers meet in service:
// frozen receivers, killed publishers, slow links, exhausted descriptors. Each
// test numbers its payloads, and checks for loss, repeats and order.
//
// The tests use the gannet binary where they need a process to signal or to
// measure, and an embedded broker otherwise. They need Linux, and a limit of
// some 10,000 descriptors:
//
//	go test -tags system -count=1 ./fuzz/faults
//
// Without -count, a change to the binary alone would get a cached result.
package faults
