#!/usr/bin/env bash
# Trains on two pretended hosts: network namespaces that are joined by a virtual cable and by nothing
# else. Each has its own name and its own /dev/shm, and the second cannot see the run folder.
# It needs root, iproute2, and an environment with the extra `mpi`.
set -euo pipefail
work=$(mktemp -d)
first=oarlock-$$-a second=oarlock-$$-b
trap 'ip netns delete $first; ip netns delete $second; rm -rf "$work"' EXIT

ip netns add $first
ip netns add $second
ip link add cable netns $first type veth peer name cable netns $second
number=1
for host in $first $second; do
    ip -n $host address add 192.0.2.$((number++))/24 dev cable
    ip -n $host link set cable up
    ip -n $host link set lo up
done
mkdir "$work/runs"

# In place of ssh: mpiexec gives it an address, and a command to run there.
cat > "$work/enter" <<END
#!/bin/sh
[ \$1 = 192.0.2.1 ] && host=$first hide= || host=$second hide="mount -t tmpfs none $work/runs;"
shift
exec ip netns exec \$host unshare --uts --ipc --mount sh -c \\
    "hostname \$host; mount -t tmpfs none /dev/shm; \$hide \$*"
END
chmod +x "$work/enter"

on_both() {
    ip netns exec $first mpiexec -launcher rsh -launcher-exec "$work/enter" -iface cable \
        -hosts 192.0.2.1,192.0.2.2 -n 2 oarlock "$@" --threads 1
}

cd "$work"
oarlock train lenet --num-passes 1 --save-dir alone 2> /dev/null
on_both train lenet --num-passes 1 --save-dir runs/shared
on_both test runs/shared
sent=$(ip netns exec $second cat /sys/class/net/cable/statistics/tx_bytes)
python - "$sent" <<'END'
import sys

import oarlock

alone, shared = (oarlock.load(each).parameters for each in ("alone", "runs/shared"))
apart = max(abs(each.value - shared[name].value).max() for name, each in alone.items())
print(f"The second host sent {int(sys.argv[1]) / 1e6:.1f} MB. The weights differ by {apart:.1e}.")
sys.exit(bool(apart > 1e-4 or int(sys.argv[1]) < 1e6))
END
