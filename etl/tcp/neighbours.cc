#include "etl/tcp/neighbours.h"

#include <fmt/format.h>

#include "core/util/error.h"
#include "core/util/ip_address.h"

namespace crosstalk::etl::tcp {

Ipv4 Neighbours::next_hop(Ipv4 address) {
  if (HostRoutes* routes = device_.host_routes()) {
    return routes->next_hop(address);
  }
  const Identity& own = device_.identity();
  const std::uint64_t differing = address ^ own.address;
  if (differing >> (32 - own.prefix_length) == 0) {
    return address;
  }
  if (!own.gateway) {
    fail("{} is outside the DPDK port's network, {}/{}; start the agent with --dpdk-gateway",
         IpAddress::from_ipv4(address).text(), IpAddress::from_ipv4(own.address).text(),
         own.prefix_length);
  }
  return *own.gateway;
}

std::optional<Mac> Neighbours::resolve(Ipv4 hop) {
  if (const auto found = cache_.find(hop); found != cache_.end()) {
    return found->second;
  }
  next_requests_.try_emplace(hop, Time::min());
  return std::nullopt;
}

std::optional<Ipv4> Neighbours::unresolved() const {
  return next_requests_.empty() ? std::nullopt : std::optional(next_requests_.begin()->first);
}

bool Neighbours::on_arp(const ArpPacket& arp) {
  const Identity& own = device_.identity();
  if (arp.from == own.address && arp.from_mac != own.mac) {
    fail("{} is also in use by {:02x}; give the agent another --dpdk-address",
         IpAddress::from_ipv4(own.address).text(), fmt::join(arp.from_mac, ":"));
  }
  if (arp.request && arp.to == own.address) {
    send({.from_mac = own.mac, .to_mac = arp.from_mac, .from = own.address, .to = arp.from});
  }
  if (next_requests_.erase(arp.from) == 0) {
    return false;
  }
  cache_[arp.from] = arp.from_mac;
  return true;
}

bool Neighbours::send_requests(Time now) {
  const Identity& own = device_.identity();
  HostRoutes* routes = device_.host_routes();
  for (auto& [hop, request_at] : next_requests_) {
    if (now < request_at) {
      continue;
    }
    request_at = now + 250ms;
    if (routes == nullptr) {
      send({.request = true, .from_mac = own.mac, .from = own.address, .to = hop});
    } else if (const auto mac = routes->look_up(hop)) {
      cache_[hop] = *mac;
    }
  }
  return std::erase_if(next_requests_,
                       [&](const auto& each) { return cache_.contains(each.first); }) > 0;
}

// If the transmit queue is full, the packet is dropped. The ARP request will be repeated.
void Neighbours::send(const ArpPacket& arp) {
  if (TransmitQueue& queue = device_.transmit_queue(0); queue.transmit_room() > 0) {
    queue.send(write_frame(queue.next_frame(), arp, device_.identity().vlan));
  }
}

}  // namespace crosstalk::etl::tcp
