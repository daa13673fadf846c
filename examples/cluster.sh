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
trap exit INT TERM HUP

mkdir -p "$dir"
for node in 1 2 3; do
	serve=("$gannet" serve --data "$dir/$node" --listen "$(address $node 0)" --http "$(address $node 1)" --cluster "$(address $node 2)" "$@")
	: >"$dir/$node.log"
	set -m # In a process group of its own, a node gets one signal for Ctrl-C. Two would cut its shutdown short.
	"${serve[@]}" --join "$(address 1 2),$(address 2 2),$(address 3 2)" 2>>"$dir/$node.log" &
	set +m
	pids[node]=$! commands[node]=${serve[*]}
done

for node in 1 2 3; do
	until grep -qw ready "$dir/$node.log"; do
		for other in 1 2 3; do
			kill -0 "${pids[other]}" 2>/dev/null || { tail -n 1 "$dir/$other.log" >&2 && exit 1; }
		done
		sleep 0.05
	done
	echo "$(address $node 0)  console http://$(address $node 1)  log $dir/$node.log  process ${pids[node]}"
done
cat <<END

The cluster is ready, and Ctrl-C stops it. In another terminal:

  $gannet cluster status -s $(address 2 0)
  kill -9 ${pids[1]}     # the other two carry on
  ${commands[1]}
END
wait
