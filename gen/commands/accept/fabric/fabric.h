#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/findings/findings.h"
#include "core/plan/topology.h"

// The switches and uplinks under test: what discovery found, and what should be there according to
// the switches' counters, the cabling list and the profile. The NICs are in `AcceptSetup::nics`.

namespace crosstalk::accept {

struct FabricLeaf {
  std::string name;         // Empty if it is not known which leaf these NICs are on.
  std::string address;      // The name that discovery gave it.
  bool is_unnamed = false;  // Its name only says which NIC is on it.
  std::uint32_t plane = 0;
  std::vector<std::size_t> nics;     // In ascending order.
  std::vector<std::size_t> uplinks;  // Indexes into Fabric::uplinks.
  // The number of spines that its probes reached. It is zero if no spine answered.
  std::size_t spines_seen = 0;
  BitRate uplink_rate;  // The speed of each uplink.
  // One of its uplinks is faulty, so traffic that cannot be steered must not leave this leaf.
  bool has_bad_uplink = false;
};

struct FabricSpine {
  std::string name;  // Its address, until its name is known.
  std::string address;
  std::vector<std::size_t> uplinks;  // In the order of their leaves.

  bool is_named() const { return name != address; }
};

// A link from a leaf to a spine, as flows are planned over it. Where flows cannot be steered, each
// leaf has a single Uplink, to a spine without a name, which stands for any one of its real ones.
struct Uplink {
  enum class State : std::uint8_t {
    usable,
    unseen,   // Other leaves have a link to this spine, but no probe crossed this one.
    faulty,   // It failed a test.
    avoided,  // The profile excludes it.
  };

  std::uint32_t leaf = 0;
  std::uint32_t spine = 0;
  State state = State::usable;
};

// A link between two switches that should exist.
struct ListedUplink {
  std::uint32_t leaf = 0;
  std::string spine;
  std::string port;  // The leaf's port, if known.
  // The speed that the leaf reports for the port. It is zero if the link is down.
  std::optional<BitRate> speed;
  std::string_view source;  // Completes "... lists it".
  // False if it is only a guess that the other end is a switch, and not a host outside the test.
  bool is_certain = true;
  bool has_counters = false;

  bool is_down() const { return speed && speed->per_second == 0; }
};

struct Fabric {
  std::vector<FabricLeaf> leaves;
  std::vector<FabricSpine> spines;  // If flows can be steered, numbered as in `topology`.
  std::vector<Uplink> uplinks;
  std::vector<ListedUplink> listed;
  std::set<std::string> counted_switches;  // The device_key() of each switch that has counters.
  Topology topology;                       // What discovery needs to trace more flows.

  // The total rate of each PCIe slot or host whose NICs cannot all run at full rate at once.
  std::vector<BitRate> shared_limits;

  // Each of these completes "because ...", and is empty if it does not apply.
  std::string why_unsteered;
  std::string why_links_may_be_unknown;
  bool uplink_rate_is_assumed = false;  // Nothing stated it, so it is taken to be the NICs' rate.
  // No router was seen and no switch was named, so a bridge could be hiding several switches.
  bool may_be_bridged = false;
  std::vector<analysis::Finding> miswired;

  bool can_steer() const { return why_unsteered.empty(); }
  std::string name_of(const Uplink& uplink) const {
    const std::string& leaf = leaves[uplink.leaf].name;
    return can_steer() ? leaf + "/" + spines[uplink.spine].name : leaf;
  }
  std::optional<std::size_t> uplink_between(std::uint32_t leaf, std::uint32_t spine) const {
    for (const std::size_t uplink : leaves[leaf].uplinks) {
      if (uplinks[uplink].spine == spine) {
        return uplink;
      }
    }
    return std::nullopt;
  }
  void add_uplink(const Uplink& uplink) {
    leaves[uplink.leaf].uplinks.push_back(uplinks.size());
    spines[uplink.spine].uplinks.push_back(uplinks.size());
    uplinks.push_back(uplink);
  }
  // How many uplinks each leaf should have. It is zero if that is unknown.
  std::vector<std::size_t> uplink_counts() const;
};

}  // namespace crosstalk::accept
