# shellcheck shell=bash
# Brings up a host's network, and starts its agent using only documented flags.
hostname "h${number:?}"
if [ -d /proc/sys/net/ipv6 ]; then
  ip address add "fd00:198:18::$number/64" dev eth0 nodad
fi
# DPDK answers ARP on its own interface, where the kernel must not.
add_dpdk_interface() {
  if [ -d /proc/sys/net/ipv6 ]; then
    echo 1 >"/proc/sys/net/ipv6/conf/$1/disable_ipv6"
  fi
  ip link set "$1" mtu "${mtu:?}" arp off up
}
ip -batch - <<NETWORK
link set lo up
link set eth0 mtu ${mtu:?} up
link set ctl0 up
address add 198.18.0.$number/16 dev eth0
address add ${control_address:?}/16 dev ctl0
NETWORK
finish_rail 0
if [ -n "${dpdk_device:-}" ]; then
  nics=(--nic eth0 --dpdk-port "$dpdk_device" --dpdk-mtu "$mtu")
else
  add_dpdk_interface dpdk0
  nics=(--nic eth0 --dpdk-port dpdk0)
fi
nics+=(--dpdk-address "198.18.1.$number/16" --dpdk-cable eth0)
for ((rail = 1; rail < ${rails:?}; rail++)); do
  # The ports share a network, so each must answer for its own address alone.
  echo 1 >/proc/sys/net/ipv4/conf/all/arp_ignore
  echo 2 >/proc/sys/net/ipv4/conf/all/arp_announce
  ip link set "eth$rail" mtu "$mtu" up
  ip address add "198.18.$((10 + rail)).$number/16" dev "eth$rail"
  finish_rail "$rail"
  add_dpdk_interface "dpdk$rail"
  nics+=(--nic "eth$rail" --dpdk-port "dpdk$rail" --dpdk-address "198.18.$((30 + rail)).$number/16"
    --dpdk-cable "eth$rail")
done
after_network

"${crosstalk:?}" agent --listen "$control_address:${agent_port:?}" --key-file "${key_file:?}" \
  "${nics[@]}" ${link_rate:+--link-rate "$link_rate"} || true
echo "the agent has exited"
# Keep the host running after its agent has exited.
while true; do
  sleep 3600
done
