#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/util/units.h"

// A leaf-spine fabric, as the scenario gives it and probes complete it.

namespace crosstalk {

struct NicId {
  std::uint32_t host = 0;
  std::string nic;  // Empty: all of the host's.
};

// Until a leaf answers with an address of its own, this and its first NIC are its name.
inline constexpr std::string_view kUnnamedLeaf = "leaf of ";

struct Leaf {
  std::string name;
  std::vector<NicId> nics;
  std::uint32_t plane = 0;            // No path joins two planes.
  std::vector<std::uint32_t> spines;  // Those that it can use, in order.
  bool unnamed = false;  // Its name begins with kUnnamedLeaf. Only discovery reads this.
};

struct Spine {
  std::string name;
  std::vector<std::string> addresses;  // From which it answers.
  // The UDP source ports that leaves send through it, where that is configured. Else both zero.
  std::uint16_t first_port = 0;
  std::uint16_t last_port = 0;
};

struct Topology {
  std::vector<Leaf> leaves;
  std::vector<Spine> spines;
  std::optional<BitRate> uplink_rate;
  std::vector<std::string> avoid;   // "spine2", or "leaf1/spine2".
  std::uint32_t probe_rate = 1000;  // Of all hosts together, each second.

  bool traced = false;        // A source port is known to decide the spine.
  bool only_uplinks = false;  // The links down from the spines cannot be told apart.
  std::vector<std::string> notes;

  // For traffic between two leaves.
  std::vector<std::uint32_t> spines_between(std::uint32_t from, std::uint32_t to) const;
  bool has_planes_apart() const;
};

}  // namespace crosstalk
