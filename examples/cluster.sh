#!/usr/bin/env bash
# Runs a cluster of three nodes on loopback until it is interrupted. Arguments go to each 'gannet serve'.
set -eu
gannet=${GANNET:-bin/gannet}
dir=${DIR:-gannet-cluster}

# Node 1 has the usual ports, and each next one 10 more.
address() { echo "127.0.0.1:$((${PORT:-7420} + 10 * ($1 - 1) + $2))"; }

stop() {
	trap '' INT TERM HUP
	for pid in $(jobs -p); do kill "$pid" 2>/dev/null || true; done
	wait
}
trap stop EXIT
trap 'exit 0' INT TERM HUP

mkdir -p "$dir"
for node in 1 2 3; do
	serve=("$gannet" serve --data "$dir/$node" --listen "$(address $node 0)" --http "$(address $node 1)" --cluster "$(address $node 2)" "$@")
	log=$dir/$node.log
	: >"$log"
	set -m # In a process group of its own, a node gets one signal for Ctrl-C. Two would cut its shutdown short.
	"${serve[@]}" --join "$(address 1 2)" 2>>"$log" &
	set +m
	# One after the other, so that each has the number of its directory.
	until grep -qw ready "$log"; do
		kill -0 $! 2>/dev/null || { tail -n 1 "$log" >&2 && exit 1; }
		sleep 0.05
	done
	echo "node $node: $(address $node 0), console http://$(address $node 1), log $log, process $!"
	pids[node]=$! commands[node]=${serve[*]}
done
while "$gannet" cluster status -s "$(address 1 0)" 2>/dev/null | grep -qw joining; do sleep 0.05; done
cat <<END

The cluster is ready, and Ctrl-C stops it. In another terminal:

  $gannet cluster status -s $(address 2 0)
  kill -9 ${pids[1]}     # the other two carry on; this brings it back:
  ${commands[1]}
END
wait
