#pragma once

#include <map>
#include <optional>

#include "etl/tcp/device.h"

namespace crosstalk::etl::tcp {

// Finds next hops by ARP (RFC 826), and answers for this port.
class Neighbours {
 public:
  explicit Neighbours(Device& device) : device_(device) {}

  // The address itself if it is on this network, or else the gateway, if there is one.
  std::optional<Ipv4> next_hop(Ipv4 address) const;
  // Begins to ask for `hop` if it is unknown.
  std::optional<Mac> resolve(Ipv4 hop);
  std::optional<Ipv4> unanswered() const;

  // Whether it answered a question of ours.
  bool on_arp(const ArpPacket& arp);
  void ask_again(Time now);

 private:
  void send(const ArpPacket& arp);

  Device& device_;
  std::map<Ipv4, Mac> known_;
  std::map<Ipv4, Time> next_questions_;
};

}  // namespace crosstalk::etl::tcp
