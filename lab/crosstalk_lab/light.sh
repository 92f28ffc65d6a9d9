# shellcheck shell=bash
# What only a host in namespaces needs, before host.sh.
set -eu

finish_rail() {
  # The switch must shape, and DPDK must get, whole frames with finished checksums.
  ethtool --offload "eth$1" tx off tso off gso off >/dev/null
  ip link set "eth$1" gso_max_segs 1
}

after_network() { :; }
