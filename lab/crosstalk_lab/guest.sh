# shellcheck shell=bash
# The setup that only a QEMU guest needs. It runs before host.sh.
set -eu
ulimit -l unlimited
if [ -n "${dpdk_device:-}" ]; then
  device=/sys/bus/pci/devices/$dpdk_device
  echo vfio-pci >"$device/driver_override"
  if [ -e "$device/driver" ]; then
    echo "$dpdk_device" >"$device/driver/unbind"
  fi
  echo "$dpdk_device" >/sys/bus/pci/drivers_probe
fi
for entry in ${nic_names:?}; do
  for interface in /sys/class/net/eth*; do
    read -r mac <"$interface/address"
    if [ "$mac" = "${entry%=*}" ]; then
      ip link set "${interface##*/}" name "${entry#*=}"
    fi
  done
done

# DPDK loads every driver that it finds, which takes ten seconds under emulation. Hide the unused
# ones.
for drivers in /usr/lib/*/dpdk/pmds-*; do
  few=$(mktemp -d)
  cp -a "$drivers"/librte_{bus_pci,bus_vdev,mempool_ring,net_af_packet,net_virtio}.so* "$few"
  if [ -n "$dpdk_device" ]; then
    cp -a "$drivers"/librte_net_{e1000,vmxnet3}.so* "$few"
  fi
  chmod 755 "$few"
  mount --bind "$few" "$drivers"
done

finish_rail() {
  rdma link add "rxe$1" type rxe netdev "eth$1"
}

add_vrf() {
  ip -batch - <<NETWORK
link add $1 up type vrf table 10
link add link eth0 name eth0.10 type vlan id 10
link set eth0.10 master $1 up
address add 198.18.2.${number:?}/24 dev eth0.10
NETWORK
}

after_network() {
  if [ -n "${vrf:-}" ]; then
    add_vrf "$vrf"
  fi
  # This shell serves `crosstalk-lab exec`. Only the lab's own control network can reach it.
  busybox nc -ll -p "${shell_port:?}" -e /bin/bash &
}
