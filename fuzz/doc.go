// Package fuzz holds the fuzz targets for all that reads bytes from a peer: the
// decoder, the reassembler, decompression, a broker's connection and the client;
// and for what a broker reads back from its disk.
//
// "go test" runs their seeds. To search for more, name one target:
//
//	go test ./fuzz -run '^$' -fuzz '^FuzzConnection$' -fuzztime 1m
//
// An input that fails is saved under testdata/fuzz. Commit it with the fix, and
// it is a regression test from then on.
package fuzz
