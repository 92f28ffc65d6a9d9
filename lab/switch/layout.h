#pragma once

#include <array>
#include <istream>
#include <string>
#include <vector>

#include "core/util/units.h"

// The configuration of the emulated fabric. crosstalk-lab writes it to a file (see lossless.py),
// and crosstalk-switch reads it when it starts.

namespace crosstalk::lab {

inline constexpr std::size_t kPriorities = 8;
// The priority of non-IP frames, such as ARP. It is never paused, and is served first.
inline constexpr std::size_t kControlPriority = 7;

// The QoS configuration, which all switch ports and NICs share.
struct Policy {
  std::array<std::uint8_t, 64> priority_of_dscp{};
  std::array<bool, kPriorities> lossless{};
  // Priorities with weight zero are strict, and the highest is served first. The others share the
  // remaining bandwidth by weight.
  std::array<double, kPriorities> weight{};

  // The PFC thresholds apply to the buffered bytes of one ingress port and priority.
  Bytes pause_at = 96 * kKiB;
  Bytes resume_at = 64 * kKiB;
  // The ECN and drop thresholds apply to one egress queue. A lossless queue never drops.
  Bytes mark_at = 32 * kKiB;
  Bytes drop_at = 2'000'000;
};

// A NIC's link to its switch, with any faults.
struct Cable {
  std::string device;  // The tap interface.
  std::string peer;    // The host's name, as in the port's description on a real switch.
  std::size_t switch_index = 0;
  BitRate rate;
  Bytes mtu = 0;            // The MTU of the switch's port.
  double loss = 0;          // The share of frames that are corrupted, in each direction.
  bool trusts_dscp = true;  // If false, the switch's port resets the DSCP to zero.
  double storm = 0;         // The share of the time for which the NIC pauses the port.
};

// The switches form a chain, each with an uplink to the next.
struct Layout {
  std::string address;  // The address and port on which the counters are served.
  std::uint16_t port = 0;
  std::size_t switches = 1;
  BitRate uplink_rate;
  Bytes uplink_mtu = 0;
  Policy policy;
  std::vector<Cable> cables;
};

// Parses the layout file. Each line has a keyword followed by its values.
Layout read_layout(std::istream& text);

}  // namespace crosstalk::lab
