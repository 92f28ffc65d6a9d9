# shellcheck shell=bash
# What only a host in namespaces needs, before host.sh.
set -eu

after_network() {
  # The switch must shape, and DPDK must get, whole frames with finished checksums.
  ethtool --offload eth0 tx off tso off gso off >/dev/null
  ip link set eth0 gso_max_segs 1
}
