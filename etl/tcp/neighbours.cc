#include "etl/tcp/neighbours.h"

#include <fmt/format.h>

#include "core/error.h"
#include "core/net/address.h"

namespace crosstalk::etl::tcp {

std::optional<Ipv4> Neighbours::next_hop(Ipv4 address) const {
  const Identity& own = device_.identity();
  const std::uint64_t differing = address ^ own.address;
  return differing >> (32 - own.prefix_length) == 0 ? address : own.gateway;
}

std::optional<Mac> Neighbours::resolve(Ipv4 hop) {
  if (const auto found = known_.find(hop); found != known_.end()) {
    return found->second;
  }
  next_questions_.try_emplace(hop, Time::min());
  return std::nullopt;
}

std::optional<Ipv4> Neighbours::unanswered() const {
  return next_questions_.empty() ? std::nullopt : std::optional(next_questions_.begin()->first);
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
  if (next_questions_.erase(arp.from) == 0) {
    return false;
  }
  known_[arp.from] = arp.from_mac;
  return true;
}

void Neighbours::ask_again(Time now) {
  const Identity& own = device_.identity();
  for (auto& [hop, ask_at] : next_questions_) {
    if (now >= ask_at) {
      send({.request = true, .from_mac = own.mac, .from = own.address, .to = hop});
      ask_at = now + 250ms;
    }
  }
}

// If the queue is full, the question comes again.
void Neighbours::send(const ArpPacket& arp) {
  if (const auto frame = device_.next_frame(); !frame.empty()) {
    device_.send(write_frame(frame, arp));
  }
}

}  // namespace crosstalk::etl::tcp
