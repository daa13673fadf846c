# Programs that only development needs are installed under .tools.
TOOLS    := $(CURDIR)/.tools
LINT     := $(TOOLS)/golangci-lint-v2.15.0/golangci-lint
NATS     := $(TOOLS)/nats-server-v2.15.3/nats-server
FUZZTIME ?= 1m
SUDO     := $(if $(filter 0,$(shell id -u)),,sudo)

# The tests of bench/peers skip a peer that they do not find.
export PATH := $(dir $(NATS)):$(PATH)

.PHONY: build run test system lint fuzz bench-peers peers

## build: make bin/gannet
build:
	go build -o bin/gannet ./cmd/gannet

## run: start a broker on 127.0.0.1:7420
run: build
	bin/gannet serve

## test: run the tests with the race detector, and then those that count allocations, which it would disturb
test:
	go test -race ./...
	go test -p 1 -run 'Alloc|Idle' ./...
	go -C bench/peers test -race ./...

## system: run the fault scenarios, with real processes and signals
system:
	go test -tags system -count 1 ./fuzz/faults

## lint: check all code, tests included
lint: $(LINT)
	go vet -tags system ./...
	go -C bench/peers vet ./...
	$(LINT) run
	cd bench/peers && $(LINT) run

## fuzz: run each fuzz target for FUZZTIME
fuzz:
	@set -e; for dir in $$(grep -rl --include '*_test.go' '^func Fuzz' . | xargs -n 1 dirname | sort -u); do \
		for target in $$(go test -list '^Fuzz' $$dir | grep '^Fuzz'); do \
			echo "$$dir: $$target"; \
			go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) $$dir; \
		done; \
	done

## bench-peers: measure Gannet beside NATS, Redis and Mosquitto, and rewrite docs/performance.md
bench-peers: build peers
	go -C bench/peers run . --gannet $(CURDIR)/bin/gannet --nats $(NATS) --docs $(CURDIR)/docs

peers: $(NATS)
	PATH="$$PATH:/usr/sbin" sh -c 'command -v redis-server && command -v mosquitto' >/dev/null || \
		{ $(SUDO) apt-get update && $(SUDO) apt-get install -y redis-server mosquitto; }

$(LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

$(NATS):
	GOBIN=$(@D) go install github.com/nats-io/nats-server/v2@v2.15.3
