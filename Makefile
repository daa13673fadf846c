# Programs that only development needs are installed under .tools.
TOOLS    := $(CURDIR)/.tools
LINT     := $(TOOLS)/golangci-lint-v2.16.0/golangci-lint
NATS     := $(TOOLS)/nats-server-v2.15.4/nats-server
MQTTJS   := fuzz/interop/node_modules/mqtt/dist/mqtt.esm.js
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
FUZZTIME ?= 1m
MINUTES  ?= 60
KILLS    ?= 200
CUTS     ?= 50
RUNS     ?= 9
STEPS    ?= 40
BLACKOUTS ?= 20
PLANTED  ?= true
SOAK     ?= 20m
FRESH_SEED = $$(od -A n -N 4 -t u4 /dev/urandom | tr -d ' ')
SUDO     := $(if $(filter 0,$(shell id -u)),,sudo)
# Run in its own directory, go test shows which tests were skipped. mkfs.ext4 is in sbin.
FAULTS   := PATH="$$PATH:/usr/sbin:/sbin" go -C fuzz/faults test -tags system -count 1

# make lint has vet's checks.
TEST     := go test -vet off -timeout 20m
MEMORY   := Alloc|Idle

# Property tests draw the same cases on each run. RAPID_SEED=0 draws fresh ones.
export RAPID_SEED ?= 1
export RAPID_NOFAILFILE ?= true
# The cache of go test does not see the seed.
UNCACHED := $(if $(filter 1,$(RAPID_SEED)),,-count 1)

# These packages and their tests start no goroutine, so the race detector would only slow them.
SERIAL   := codec/datagram engine/licence $(addprefix engine/internal/,mend mqtt paging store websocket)
# What these files test lies behind the connection, so it is the same over TLS and UDP.
BEHIND   := expiry healthy limit link* long ordered* queue quota repair replay request_rules rest retained retry_stored retry_timeout \
	retry_verdict rules* topic topic_compression topic_delete topic_hold topic_many topic_memory topic_stored
BEHIND_TESTS = $(shell grep -ho '^func Test[A-Za-z0-9]*' $(BEHIND:%=engine/%_test.go) | cut -c 6- | paste -s -d '|' -)

.PHONY: build run cluster dist image dist-test long-fuzz test test-nodes test-race test-serial test-allocations test-tls test-udp test-peers system crash chaos soak interop lint fuzz bench-peers peers disk-tools mqtt-clients

## build: make bin/gannet
build:
	go build -o bin/gannet ./cmd/gannet

## run: start a broker on 127.0.0.1:7420
run: build
	bin/gannet serve

## cluster: start three nodes on 127.0.0.1:7420, :7430 and :7440, storing in ./gannet-cluster
cluster: build
	@examples/cluster.sh

## dist: make archives and Debian packages for PLATFORMS, in dist/
dist:
	packaging/build $(PLATFORMS)

## image: make the Docker image "gannet"
image:
	docker build --tag gannet .

## test: run the tests with the race detector, and beside them the engine's over TLS and UDP,
## and those that count allocations, which the detector would disturb
test:
	$(MAKE) -j 2 test-race test-tls test-udp test-serial test-allocations test-peers

# The engine's take longest, so they start first.
test-race:
	CGO_ENABLED=1 $(TEST) -race $(UNCACHED) ./engine $$(go list ./... | grep -v $(SERIAL:%=-e '/%$$'))

test-serial:
	$(TEST) $(UNCACHED) $(SERIAL:%=./%)

## test-tls, test-udp: run over that transport the engine's tests that could tell the difference
test-tls test-udp: test-%:
	@echo 'GANNET_TEST_TRANSPORT=$* $(TEST) $(UNCACHED) -skip ... ./engine'
	@GANNET_TEST_TRANSPORT=$* $(TEST) $(UNCACHED) -skip '^($(BEHIND_TESTS))$$' ./engine

## test-nodes: run the tests of behaviour with three nodes for each broker; ONLY picks some
test-nodes:
	GANNET_TEST_NODES=3 $(TEST) $(UNCACHED) -timeout 1h -run '$(ONLY)' ./engine ./engine/internal/admin ./fuzz/conformance ./client

# It names the packages, so as not to build those that have nothing to run.
test-allocations:
	$(TEST) -p 1 -run '$(MEMORY)' $$(grep -rlE --include '*_test.go' --exclude-dir peers '^func Test\w*($(MEMORY))' . | xargs -n 1 dirname | sort -u | grep -v $(SERIAL:%=-e '/%$$'))

# They skip a peer that they do not find, and do with any version.
test-peers:
	cd bench/peers && $(TEST) ./...

## system: run the fault scenarios, with real processes and signals
system:
	$(FAULTS) -skip '^Test(CrashRun$$|Cluster|Soak$$)'

## crash: kill a broker under load KILLS times, cut its power CUTS times, and audit its store; SEED replays a run
# The control is the same run without fsync. Only a power cut, which needs root, can show the difference.
crash:
	@set -e; seed=$(or $(SEED),$(FRESH_SEED)); \
	run() { $(FAULTS) -run '^TestCrashRun$$' -v -timeout 0 -strict -kills $(KILLS) -cuts $(CUTS) -seed $$seed "$$@"; }; \
	run; \
	if [ $(CUTS) = 0 ]; then echo "control: not run, because CUTS is 0"; exit; fi; \
	if output=$$(run -no-fsync 2>&1); then echo "control: FAILED, the run passes without fsync"; exit 1; fi; \
	echo "$$output" | grep -m 1 -E 'confirmed and lost|is damaged|is gone' || \
		{ echo "$$output"; echo "control: FAILED, the run without fsync ended for another reason than loss"; exit 1; }; \
	echo "control: without fsync the run fails, as it must"

## chaos: put clusters through the faults of fuzz/faults, and each topology through RUNS seeded runs of STEPS faults; SEED replays them
# The controls are a cluster without fsync and, if PLANTED, brokers that are built with a bug. The checks must catch each.
chaos:
	$(FAULTS) -run '^TestCluster' -timeout 0 -strict -runs $(RUNS) -steps $(STEPS) -blackouts $(BLACKOUTS) -planted=$(PLANTED) \
		-seed $(or $(SEED),$(FRESH_SEED))

## soak: use all features at once for SOAK, with kills, and check the counts and that nothing grows; SEED replays the kills
# A single broker and three nodes run side by side. ONLY=broker or ONLY=cluster picks one.
soak:
	$(FAULTS) -run '^TestSoak$$/$(ONLY)' -v -timeout 0 -soak $(SOAK) -seed $(or $(SEED),$(FRESH_SEED))

## interop: exchange messages with real MQTT clients, and run the snippets of docs/mqtt.md
interop: build mqtt-clients
	go -C fuzz/interop test -count 1

## dist-test: outside the checkout, install this machine's packages and the Go module, and use each
dist-test:
	go test -tags system -count 1 ./packaging

## lint: check all code, tests included
# The compiler and the linters get more memory and less garbage collection. Tests must not.
lint $(NATS): export GOGC = 400
lint: $(LINT)
	set -e; for module in . bench/peers fuzz/interop; do (cd $$module && $(LINT) run && go vet -tags system ./...); done

## fuzz: run each fuzz target for FUZZTIME
fuzz:
	@set -e; for dir in $$(grep -rl --include '*_test.go' '^func Fuzz' . | xargs -n 1 dirname | sort -u); do \
		for target in $$(go -C $$dir test -list '^Fuzz' | grep '^Fuzz'); do \
			echo "$$dir: $$target"; \
			go -C $$dir test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x; \
		done; \
	done

## long-fuzz: share MINUTES among the fuzz targets, however many there are
long-fuzz:
	$(MAKE) fuzz FUZZTIME=$$(($(MINUTES) * 60 / $$(grep -r --include '*_test.go' '^func Fuzz' . | wc -l)))s

## bench-peers: measure Gannet beside NATS, Redis and Mosquitto, and rewrite docs/performance.md
# ONLY=^net- measures logins, TLS and UDP alone, ONLY=^fed- requests, links and topics, ONLY=^mqtt- MQTT,
# ONLY=^http- the console and the API, and ONLY=^cluster- three nodes. The other results stay as they are.
bench-peers: build peers $(NATS)
	go -C bench/peers run . --gannet $(CURDIR)/bin/gannet --nats $(NATS) --docs $(CURDIR)/docs --only '$(ONLY)'

peers:
	PATH="$$PATH:/usr/sbin" sh -c 'command -v redis-server && command -v mosquitto && command -v nats-server' >/dev/null || \
		{ $(SUDO) apt-get update && $(SUDO) apt-get install -y redis-server mosquitto nats-server; }

disk-tools:
	PATH="$$PATH:/usr/sbin:/sbin" sh -c 'command -v mkfs.ext4 && command -v mount' >/dev/null || \
		{ $(SUDO) apt-get update && $(SUDO) apt-get install -y e2fsprogs mount; }

mqtt-clients: $(MQTTJS)
	sh -c 'command -v mosquitto_sub && command -v chromium && /usr/bin/python3 -c "import paho.mqtt"' >/dev/null 2>&1 || \
		{ $(SUDO) apt-get update && $(SUDO) apt-get install -y --no-install-recommends mosquitto-clients python3-paho-mqtt chromium; }

$(MQTTJS): fuzz/interop/package-lock.json
	npm ci --prefix fuzz/interop --ignore-scripts --no-audit --no-fund

# Most of its code is linters that are not enabled, which compile faster without inlining.
$(LINT):
	GOBIN=$(@D) go install -gcflags 'github.com/...=-l -dwarf=false' github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.16.0

$(NATS):
	GOBIN=$(@D) go install github.com/nats-io/nats-server/v2@v2.15.4
