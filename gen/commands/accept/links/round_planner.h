#pragma once

#include <functional>
#include <optional>
#include <set>
#include <vector>

#include "gen/commands/accept/flows/steering.h"
#include "gen/commands/accept/links/link_map.h"

// Plans the flows of one round. It tracks how much of each link, PCIe slot and host is still free,
// so that a round never asks anything for more than it can carry.
//
// A trial loads one link. Its flows must also cross others, and those are chosen by their cost: a
// survey prefers links that it has still to test, and a confirmation prefers links that have
// passed. Among equal costs it takes the next NIC and the next leaf, so the NICs of a leaf form a
// ring, and so do the leaves.

namespace crosstalk::accept {

// Returns nothing for a link that must not be used.
using LinkCost = std::function<std::optional<int>(DirectedLink)>;

class RoundPlanner {
 public:
  RoundPlanner(const AcceptSetup& setup, LinkCost cost);

  // From now on, flows between leaves run only between those that differ in `is_in_first_half`.
  void cross_only(std::vector<bool> is_in_first_half) { half_ = std::move(is_in_first_half); }

  // Plans flows that put `rate` on the link, or as much as is possible. It reserves nothing.
  Trial plan(DirectedLink link, BitRate rate);
  // The highest rate that a flow without a spine could still have.
  BitRate room_between(std::size_t from, std::size_t to) const;
  bool fits(const Trial& trial);
  void reserve(const Trial& trial);
  // Keeps all further flows away from the trial's NICs and its leaves' uplinks, in both directions.
  void isolate(const Trial& trial);
  // Keeps them away only from the links that its acknowledgements might cross, and from those of
  // its own links that have not passed. A link has passed if its cost is zero.
  void isolate_partly(const Trial& trial);

 private:
  // A NIC, an uplink and a NIC, or a whole path, with the total cost of its links.
  struct Choice {
    int cost = 0;
    std::size_t nic = 0;
    std::optional<std::uint32_t> spine;
  };

  double room_at(std::size_t nic, Direction direction) const;
  std::size_t shared_index(std::size_t limit, Direction direction) const;
  std::vector<std::size_t> resources_of(const Flow& flow) const;
  // The cheapest NIC of the leaf that has room. If it is to be the partner of `other`, it is on
  // another host, and the search begins after the position of `other` on its own leaf.
  std::optional<Choice> best_nic(std::uint32_t leaf, Direction direction,
                                 std::optional<std::size_t> other) const;
  // The cheapest partner for `near` on another leaf, beyond that uplink. `direction` is that of the
  // uplink.
  std::optional<Choice> best_beyond(std::size_t uplink, Direction direction,
                                    std::size_t near) const;
  std::optional<Choice> best_partner(std::size_t near, Direction direction) const;
  std::optional<Flow> best_flow_over(DirectedLink link) const;
  // Leaves no room on any link that a packet from one NIC to the other might cross.
  void close_paths(std::size_t from, std::size_t to, bool crosses_spine);

  const AcceptSetup& setup_;
  LinkMap links_;
  LinkCost cost_;
  std::vector<bool> half_;
  // The unused rate of each directed link, followed by both directions of each shared limit.
  std::vector<double> room_;
  // The NICs and TCP ports on which the retests in this round listen.
  std::set<std::pair<std::size_t, std::uint16_t>> listeners_;
};

// The most that each directed link could be asked for if all links worked. That is below its speed
// where the NICs around it are too few to fill it, and zero where no flow can cross it.
std::vector<double> full_rates_of(const AcceptSetup& setup);

// Plans rounds that load each of `wanted` to its full rate, unless excluded links prevent that.
std::vector<Round> plan_survey(const AcceptSetup& setup, std::span<const DirectedLink> wanted,
                               std::span<const double> full_rates, const LinkCost& cost);

// Divides the trials among rounds in which none can disturb another. If that takes many rounds, the
// last ones let trials run side by side in one direction, and share links that have passed.
// Returns the indexes of each round's trials.
std::vector<std::vector<std::size_t>> pack_apart(const AcceptSetup& setup,
                                                 std::span<const Trial> trials,
                                                 const LinkCost& cost);

}  // namespace crosstalk::accept
