#pragma once

#include <map>
#include <optional>

#include "etl/tcp/device.h"

namespace crosstalk::etl::tcp {

// Resolves next hops by ARP (RFC 826), and answers requests for this port's address. On a port that
// is shared with the kernel, the kernel does both, and this class reads its tables.
class Neighbours {
 public:
  explicit Neighbours(Device& device) : device_(device) {}

  // Throws if there is no route.
  Ipv4 next_hop(Ipv4 address);
  // Returns the cached address. If there is none, it schedules a request.
  std::optional<Mac> resolve(Ipv4 hop);
  std::optional<Ipv4> unresolved() const;

  // Both functions return whether they resolved an address that was being waited for.
  bool on_arp(const ArpPacket& arp);
  bool retry_requests(Time now) { return !next_requests_.empty() && send_requests(now); }

 private:
  bool send_requests(Time now);
  void send(const ArpPacket& arp);

  Device& device_;
  std::map<Ipv4, Mac> cache_;
  std::map<Ipv4, Time> next_requests_;
};

}  // namespace crosstalk::etl::tcp
