// Package packaging holds what `make dist` builds the archives and the Debian package from.
//
// Its tests, which `make dist-test` runs, release a copy of the working tree. They install
// that in each way that a user can, and pass a message through the broker that they get.
package packaging
