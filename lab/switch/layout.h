#pragma once

#include <array>
#include <istream>
#include <string>
#include <vector>

#include "core/util/units.h"

namespace crosstalk::lab {

inline constexpr std::size_t kPriorities = 8;
// For what is not IP, such as ARP. It is never paused, and goes first.
inline constexpr std::size_t kControlPriority = 7;

// The same on every switch port and NIC.
struct Policy {
  std::array<std::uint8_t, 64> priority_of_dscp{};
  std::array<bool, kPriorities> lossless{};
  // Priorities of weight zero are strict, the highest first. The rest share what those leave.
  std::array<double, kPriorities> weight{};

  Bytes pause_at = 96 * kKiB;   // Of one priority's bytes that came in by one port.
  Bytes resume_at = 64 * kKiB;  // Likewise.
  Bytes mark_at = 32 * kKiB;    // Of one outgoing queue.
  Bytes drop_at = 2'000'000;    // Likewise, if it is lossy.
};

// A NIC's link to its switch, with any faults.
struct Cable {
  std::string device;  // The tap interface.
  std::string peer;    // As the switch's operator would describe the port.
  std::size_t switch_index = 0;
  BitRate rate;
  Bytes mtu = 0;            // Of the switch's port.
  double loss = 0;          // The share of frames that it damages, each way.
  bool trusts_dscp = true;  // If not, the switch's port clears it.
  double storm = 0;         // The share of the time for which the NIC pauses the port.
};

// Switches in a row.
struct Layout {
  std::string address;  // Of the exporter.
  std::uint16_t port = 0;
  std::size_t switches = 1;
  BitRate uplink_rate;
  Bytes uplink_mtu = 0;
  Policy policy;
  std::vector<Cable> cables;
};

// Reads what crosstalk-lab writes: on each line a word, then values.
Layout read_layout(std::istream& text);

}  // namespace crosstalk::lab
