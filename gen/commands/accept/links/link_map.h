#pragma once

#include <string>
#include <vector>

#include "gen/commands/accept/flows/flow.h"

// Numbers both directions of every host link and uplink, so that the planner and the search can
// keep their state in plain vectors.

namespace crosstalk::accept {

// `up` leads from a NIC to its leaf, or from a leaf to a spine.
enum class Direction : std::uint8_t { up, down };

constexpr Direction opposite(Direction direction) {
  return direction == Direction::up ? Direction::down : Direction::up;
}

// One direction of one link. The host links come first, and each `up` is followed by its `down`.
using DirectedLink = std::size_t;

// What some flows ask of one link.
struct LinkLoad {
  DirectedLink link = 0;
  double rate = 0;
};

class LinkMap {
 public:
  explicit LinkMap(const AcceptSetup& setup) : setup_(setup) {}

  std::size_t count() const { return 2 * (setup_.nics.size() + setup_.fabric.uplinks.size()); }
  static DirectedLink of_nic(std::size_t nic, Direction direction) {
    return 2 * nic + static_cast<std::size_t>(direction);
  }
  DirectedLink of_uplink(std::size_t uplink, Direction direction) const {
    return of_nic(setup_.nics.size() + uplink, direction);
  }

  static Direction direction_of(DirectedLink link) { return static_cast<Direction>(link % 2); }
  bool is_uplink(DirectedLink link) const { return link / 2 >= setup_.nics.size(); }
  static std::size_t nic_of(DirectedLink link) { return link / 2; }
  std::size_t uplink_of(DirectedLink link) const { return link / 2 - setup_.nics.size(); }
  std::uint32_t leaf_of(DirectedLink link) const;
  BitRate rate_of(DirectedLink link) const;
  // Whether the link is known to be unfit for load, or is not to be loaded.
  bool is_excluded(DirectedLink link) const;

  // The name that findings use, which is the same for both directions.
  std::string name_of(DirectedLink link) const;
  // For example, "from leaf1 to spine2".
  std::string direction_text(DirectedLink link) const;

  // The links that the flow crosses, in order.
  std::vector<DirectedLink> path_of(const Flow& flow) const;
  // What the flows ask of each link that they cross.
  std::vector<LinkLoad> loads_of(std::span<const Flow> flows) const;

 private:
  const AcceptSetup& setup_;
};

// Rates that differ by less than rounding errors count as equal.
constexpr bool reaches(double rate, double target) { return rate >= 0.999 * target; }

}  // namespace crosstalk::accept
