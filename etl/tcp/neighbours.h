#pragma once

#include <map>
#include <optional>

#include "etl/tcp/device.h"

namespace crosstalk::etl::tcp {

// Finds next hops by ARP (RFC 826), and answers for this port. On a shared port the kernel does
// both.
class Neighbours {
 public:
  explicit Neighbours(Device& device) : device_(device) {}

  // Throws if there is none.
  Ipv4 next_hop(Ipv4 address);
  // Begins to ask for `hop` if it is unknown.
  std::optional<Mac> resolve(Ipv4 hop);
  std::optional<Ipv4> unanswered() const;

  // Each gives whether a question of ours was answered.
  bool on_arp(const ArpPacket& arp);
  bool ask_again(Time now) { return !next_questions_.empty() && ask(now); }

 private:
  bool ask(Time now);
  void send(const ArpPacket& arp);

  Device& device_;
  std::map<Ipv4, Mac> known_;
  std::map<Ipv4, Time> next_questions_;
};

}  // namespace crosstalk::etl::tcp
