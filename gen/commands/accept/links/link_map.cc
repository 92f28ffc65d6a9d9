#include "gen/commands/accept/links/link_map.h"

#include <fmt/core.h>

#include <algorithm>

namespace crosstalk::accept {

std::uint32_t LinkMap::leaf_of(DirectedLink link) const {
  return is_uplink(link) ? setup_.fabric.uplinks[uplink_of(link)].leaf
                         : setup_.nics[nic_of(link)].leaf;
}

BitRate LinkMap::rate_of(DirectedLink link) const {
  return is_uplink(link) ? setup_.fabric.leaves[leaf_of(link)].uplink_rate
                         : setup_.nics[nic_of(link)].rate;
}

bool LinkMap::is_excluded(DirectedLink link) const {
  return is_uplink(link) ? setup_.fabric.uplinks[uplink_of(link)].state != Uplink::State::usable
                         : setup_.nics[nic_of(link)].excluded;
}

std::string LinkMap::name_of(DirectedLink link) const {
  return is_uplink(link) ? setup_.fabric.name_of(setup_.fabric.uplinks[uplink_of(link)])
                         : setup_.nics[nic_of(link)].name;
}

std::string LinkMap::direction_text(DirectedLink link) const {
  const Fabric& fabric = setup_.fabric;
  const FabricLeaf& leaf = fabric.leaves[leaf_of(link)];
  std::string lower = leaf.name;
  std::string upper = "the other leaves";
  if (!is_uplink(link)) {
    lower = name_of(link);
    upper = leaf.name.empty() || leaf.is_unnamed ? "its switch" : leaf.name;
  } else if (fabric.can_steer()) {
    upper = fabric.spines[fabric.uplinks[uplink_of(link)].spine].name;
  }
  const bool is_up = direction_of(link) == Direction::up;
  return fmt::format("from {} to {}", is_up ? lower : upper, is_up ? upper : lower);
}

std::vector<DirectedLink> LinkMap::path_of(const Flow& flow) const {
  if (!flow.spine) {
    return {of_nic(flow.from, Direction::up), of_nic(flow.to, Direction::down)};
  }
  const auto uplink_at = [&, spine = *flow.spine](std::size_t nic, Direction direction) {
    return of_uplink(setup_.fabric.uplink_between(setup_.nics[nic].leaf, spine).value_or(0),
                     direction);
  };
  return {of_nic(flow.from, Direction::up), uplink_at(flow.from, Direction::up),
          uplink_at(flow.to, Direction::down), of_nic(flow.to, Direction::down)};
}

std::vector<LinkLoad> LinkMap::loads_of(std::span<const Flow> flows) const {
  std::vector<LinkLoad> loads;
  for (const Flow& flow : flows) {
    for (const DirectedLink link : path_of(flow)) {
      const auto found = std::ranges::find(loads, link, &LinkLoad::link);
      (found != loads.end() ? *found : loads.emplace_back(LinkLoad{link})).rate +=
          flow.rate.per_second;
    }
  }
  return loads;
}

}  // namespace crosstalk::accept
