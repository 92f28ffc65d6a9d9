# shellcheck shell=bash
# The setup that only a host in namespaces (--light) needs. It runs before host.sh.
set -eu

finish_rail() {
  # The switch and DPDK both need MTU-sized frames with complete checksums.
  ethtool --offload "eth$1" tx off tso off gso off >/dev/null
  ip link set "eth$1" gso_max_segs 1
}

after_network() { :; }
