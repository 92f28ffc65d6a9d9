#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/plan/stored_fields.h"
#include "core/util/units.h"

// A leaf-spine fabric. The scenario's [topology] table gives some or all of it, and discovery finds
// the rest by sending probes.

namespace crosstalk {

struct NicId {
  std::uint32_t host = 0;  // An index into Plan::hosts.
  std::string nic;         // If empty, all of the host's NICs are meant.

  bool operator==(const NicId&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("host", self.host), stored("nic", self.nic));
  }
};

// A leaf whose address is not known yet is named by this prefix and its first NIC.
inline constexpr std::string_view kUnnamedLeaf = "leaf of ";

struct Leaf {
  std::string name;
  std::vector<NicId> nics;
  std::uint32_t plane = 0;            // Leaves in different planes cannot reach each other.
  std::vector<std::uint32_t> spines;  // The sorted indices of the spines that the leaf can use.
  bool unnamed = false;  // The name begins with kUnnamedLeaf. Only discovery reads this.

  bool operator==(const Leaf&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("name", self.name), stored("nics", self.nics), stored("plane", self.plane),
          stored("spines", self.spines), not_stored(self.unnamed));
  }
};

struct Spine {
  std::string name;
  std::vector<std::string> addresses;  // The addresses from which the spine answers probes.
  // The range of UDP source ports that the leaves are configured to route through this spine. Both
  // are zero if there is no such range.
  std::uint16_t first_port = 0;
  std::uint16_t last_port = 0;

  bool operator==(const Spine&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("name", self.name), stored("addresses", self.addresses),
          stored("first_port", self.first_port), stored("last_port", self.last_port));
  }
};

struct Topology {
  std::vector<Leaf> leaves;
  std::vector<Spine> spines;
  std::optional<BitRate> uplink_rate;
  std::vector<std::string> avoid;   // Uplinks that Ethereal must not use: "spine2", "leaf1/spine2".
  std::uint32_t probe_rate = 1000;  // Probes per second, from all hosts together.

  bool traced = false;        // A flow's source port is known to determine its spine.
  bool only_uplinks = false;  // The links from spines down to leaves cannot be distinguished.
  std::vector<std::string> notes;
  bool spines_answered = false;  // Each leaf's `spines` were found by probes, and not assumed.

  // The spines that can carry traffic between two leaves.
  std::vector<std::uint32_t> spines_between(std::uint32_t from, std::uint32_t to) const;
  // Whether the leaves are in more than one plane.
  bool has_multiple_planes() const;

  bool operator==(const Topology&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("leaves", self.leaves), stored("spines", self.spines),
          stored("uplink_bps", self.uplink_rate), stored("avoid", self.avoid),
          stored("probe_rate", self.probe_rate), stored("traced", self.traced),
          stored("only_uplinks", self.only_uplinks), stored("notes", self.notes),
          not_stored(self.spines_answered));
  }
};

}  // namespace crosstalk
