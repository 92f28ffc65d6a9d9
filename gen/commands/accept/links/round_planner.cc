#include "gen/commands/accept/links/round_planner.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace crosstalk::accept {
namespace {

constexpr std::size_t kMaxIsolatedRounds = 16;
// Less than this many bits per second is only what rounding left over.
constexpr double kMinRoom = 1000;

std::size_t position_in(std::span<const std::size_t> sorted, std::size_t value) {
  return std::ranges::lower_bound(sorted, value) - sorted.begin();
}

// Flows go to the next NIC or leaf, and so come from the previous one.
std::size_t step_around(std::size_t from, std::size_t steps, std::size_t size, bool forwards) {
  return (from + (forwards ? steps : size - steps % size)) % size;
}

// Adds a trial for each open link that still has room, and closes the links that the trials fill.
Round plan_survey_round(const AcceptSetup& setup, std::span<const DirectedLink> wanted,
                        std::span<const double> full_rates, const LinkCost& cost,
                        std::vector<bool>& is_open) {
  const LinkMap links(setup);
  RoundPlanner planner(setup, cost);
  Round round;
  for (const DirectedLink link : wanted) {
    if (!is_open[link]) {
      continue;
    }
    Trial trial = planner.plan(link, {full_rates[link]});
    if (reaches(total_rate(trial.flows).per_second, full_rates[link])) {
      planner.reserve(trial);
      for (const auto& [crossed, rate] : links.loads_of(trial.flows)) {
        is_open[crossed] = is_open[crossed] && !reaches(rate, full_rates[crossed]);
      }
      trial.takes_any_nics = trial.tests_uplink;
      round.push_back(std::move(trial));
    }
  }
  return round;
}

}  // namespace

RoundPlanner::RoundPlanner(const AcceptSetup& setup, LinkCost cost)
    : setup_(setup), links_(setup), cost_(std::move(cost)), room_(links_.count()) {
  for (DirectedLink link = 0; link < links_.count(); ++link) {
    room_[link] = links_.rate_of(link).per_second;
  }
  for (const BitRate limit : setup.fabric.shared_limits) {
    room_.insert(room_.end(), 2, limit.per_second);
  }
}

std::size_t RoundPlanner::shared_index(std::size_t limit, Direction direction) const {
  return links_.count() + 2 * limit + static_cast<std::size_t>(direction);
}

double RoundPlanner::room_at(std::size_t nic, Direction direction) const {
  double room = room_[LinkMap::of_nic(nic, direction)];
  for (const std::size_t limit : setup_.nics[nic].shared_limits) {
    room = std::min(room, room_[shared_index(limit, direction)]);
  }
  return room;
}

BitRate RoundPlanner::room_between(std::size_t from, std::size_t to) const {
  const double room = std::min(room_at(from, Direction::up), room_at(to, Direction::down));
  return {room < kMinRoom ? 0 : room};
}

std::vector<std::size_t> RoundPlanner::resources_of(const Flow& flow) const {
  std::vector<std::size_t> resources = links_.path_of(flow);
  for (const auto& [nic, direction] :
       {std::pair{flow.from, Direction::up}, {flow.to, Direction::down}}) {
    for (const std::size_t limit : setup_.nics[nic].shared_limits) {
      resources.push_back(shared_index(limit, direction));
    }
  }
  return resources;
}

std::optional<RoundPlanner::Choice> RoundPlanner::best_nic(std::uint32_t leaf, Direction direction,
                                                           std::optional<std::size_t> other) const {
  const std::vector<std::size_t>& nics = setup_.fabric.leaves[leaf].nics;
  const std::size_t start =
      other ? position_in(setup_.fabric.leaves[setup_.nics[*other].leaf].nics, *other)
            : nics.size() - 1;
  std::optional<Choice> best;
  for (std::size_t steps = 1; steps <= nics.size() && (!best || best->cost > 0); ++steps) {
    const std::size_t nic =
        nics[step_around(start, steps, nics.size(), !other || direction == Direction::down)];
    if (room_at(nic, direction) < kMinRoom ||
        (other && setup_.nics[*other].host == setup_.nics[nic].host)) {
      continue;
    }
    if (const auto cost = cost_(LinkMap::of_nic(nic, direction));
        cost && (!best || *cost < best->cost)) {
      best = {*cost, nic};
    }
  }
  return best;
}

std::optional<RoundPlanner::Choice> RoundPlanner::best_beyond(std::size_t uplink,
                                                              Direction direction,
                                                              std::size_t near) const {
  const Fabric& fabric = setup_.fabric;
  const auto [near_leaf, spine, state] = fabric.uplinks[uplink];
  const std::vector<std::size_t>& uplinks = fabric.spines[spine].uplinks;
  const std::size_t start = position_in(uplinks, uplink);
  std::optional<Choice> best;
  for (std::size_t steps = 1; steps < uplinks.size() && (!best || best->cost > 0); ++steps) {
    const std::size_t far =
        uplinks[step_around(start, steps, uplinks.size(), direction == Direction::up)];
    const std::uint32_t leaf = fabric.uplinks[far].leaf;
    const DirectedLink link = links_.of_uplink(far, opposite(direction));
    if (room_[link] < kMinRoom || (!half_.empty() && half_[leaf] == half_[near_leaf])) {
      continue;
    }
    const auto cost = cost_(link);
    if (!cost || (best && *cost >= best->cost)) {
      continue;
    }
    if (const auto partner = best_nic(leaf, opposite(direction), near);
        partner && (!best || *cost + partner->cost < best->cost)) {
      best = {*cost + partner->cost, partner->nic, spine};
    }
  }
  return best;
}

std::optional<RoundPlanner::Choice> RoundPlanner::best_partner(std::size_t near,
                                                               Direction direction) const {
  const std::uint32_t leaf = setup_.nics[near].leaf;
  std::optional<Choice> best = best_nic(leaf, opposite(direction), near);
  for (const std::size_t uplink : setup_.fabric.leaves[leaf].uplinks) {
    if (best && best->cost == 0) {
      break;
    }
    const DirectedLink link = links_.of_uplink(uplink, direction);
    const auto cost = room_[link] < kMinRoom ? std::nullopt : cost_(link);
    if (!cost || (best && *cost >= best->cost)) {
      continue;
    }
    if (const auto beyond = best_beyond(uplink, direction, near);
        beyond && (!best || *cost + beyond->cost < best->cost)) {
      best = {*cost + beyond->cost, beyond->nic, beyond->spine};
    }
  }
  return best;
}

std::optional<Flow> RoundPlanner::best_flow_over(DirectedLink link) const {
  const Direction direction = LinkMap::direction_of(link);
  std::size_t near = LinkMap::nic_of(link);
  std::optional<Choice> far;
  if (!links_.is_uplink(link)) {
    far = room_at(near, direction) < kMinRoom ? std::nullopt : best_partner(near, direction);
  } else if (const auto own = room_[link] < kMinRoom
                                  ? std::nullopt
                                  : best_nic(links_.leaf_of(link), direction, {})) {
    near = own->nic;
    far = best_beyond(links_.uplink_of(link), direction, near);
  }
  if (!far) {
    return std::nullopt;
  }
  const bool is_up = direction == Direction::up;
  return Flow{.from = is_up ? near : far->nic, .to = is_up ? far->nic : near, .spine = far->spine};
}

Trial RoundPlanner::plan(DirectedLink link, BitRate rate) {
  Trial trial{.tests_uplink = links_.is_uplink(link)};
  std::map<std::size_t, double> rooms_before;
  for (double left = rate.per_second; left >= kMinRoom;) {
    std::optional<Flow> flow = best_flow_over(link);
    if (!flow) {
      break;
    }
    const std::vector<std::size_t> resources = resources_of(*flow);
    double taken = left;
    for (const std::size_t resource : resources) {
      taken = std::min(taken, room_[resource]);
    }
    for (const std::size_t resource : resources) {
      rooms_before.try_emplace(resource, room_[resource]);
      room_[resource] -= taken;
    }
    left -= taken;
    flow->rate = {taken};
    add_flow(setup_, *flow, trial.flows);
  }
  for (const auto& [resource, room] : rooms_before) {
    room_[resource] = room;
  }
  return trial;
}

bool RoundPlanner::fits(const Trial& trial) {
  std::map<std::size_t, double> asked;
  for (const Flow& flow : trial.flows) {
    if (const auto listener = flow.listener;
        listener && listeners_.contains({flow.to, *listener})) {
      return false;
    }
    for (const std::size_t resource : resources_of(flow)) {
      if (asked[resource] += flow.rate.per_second; !reaches(room_[resource], asked[resource])) {
        return false;
      }
    }
  }
  return true;
}

void RoundPlanner::reserve(const Trial& trial) {
  for (const Flow& flow : trial.flows) {
    for (const std::size_t resource : resources_of(flow)) {
      room_[resource] -= flow.rate.per_second;
    }
    if (const auto listener = flow.listener) {
      listeners_.emplace(flow.to, *listener);
    }
  }
}

void RoundPlanner::close_paths(std::size_t from, std::size_t to, bool crosses_spine) {
  for (const auto& [nic, direction] : {std::pair{from, Direction::up}, {to, Direction::down}}) {
    room_[LinkMap::of_nic(nic, direction)] = 0;
    for (const std::size_t uplink :
         crosses_spine ? std::span(setup_.fabric.leaves[setup_.nics[nic].leaf].uplinks)
                       : std::span<const std::size_t>{}) {
      room_[links_.of_uplink(uplink, direction)] = 0;
    }
  }
}

void RoundPlanner::isolate_partly(const Trial& trial) {
  for (const Flow& flow : trial.flows) {
    close_paths(flow.to, flow.from, flow.spine.has_value());
    for (const DirectedLink link : links_.path_of(flow)) {
      if (cost_(link) != 0) {
        room_[link] = 0;
      }
    }
  }
}

void RoundPlanner::isolate(const Trial& trial) {
  for (const Flow& flow : trial.flows) {
    close_paths(flow.to, flow.from, flow.spine.has_value());
    close_paths(flow.from, flow.to, flow.spine.has_value());
  }
}

std::vector<double> full_rates_of(const AcceptSetup& setup) {
  const LinkMap links(setup);
  const auto exists = [&](DirectedLink link) {
    return !links.is_uplink(link) || !links.is_excluded(link);
  };
  RoundPlanner planner(
      setup, [&](DirectedLink link) { return exists(link) ? std::optional(0) : std::nullopt; });
  std::vector<double> rates(links.count());
  for (DirectedLink link = 0; link < links.count(); ++link) {
    rates[link] =
        exists(link) ? total_rate(planner.plan(link, links.rate_of(link)).flows).per_second : 0;
  }
  return rates;
}

std::vector<Round> plan_survey(const AcceptSetup& setup, std::span<const DirectedLink> wanted,
                               std::span<const double> full_rates, const LinkCost& cost) {
  const LinkMap links(setup);
  std::vector<bool> is_open(links.count());
  for (const DirectedLink link : wanted) {
    is_open[link] = full_rates[link] > 0 && cost(link);
  }
  // A link that is still open is tested by the same flows. Crossing a spine needs probes, so a host
  // link is tested within its leaf if that is possible.
  const LinkCost survey_cost = [&](DirectedLink link) -> std::optional<int> {
    const auto base = cost(link);
    if (!base || is_open[link]) {
      return base ? std::optional(0) : std::nullopt;
    }
    const bool is_of_wanted_kind = links.is_uplink(link) == links.is_uplink(wanted.front());
    return *base + (is_of_wanted_kind ? 1 : links.is_uplink(link) ? 2 : 0);
  };
  std::vector<DirectedLink> up_first(wanted.begin(), wanted.end());
  std::ranges::stable_sort(up_first, {}, LinkMap::direction_of);
  std::vector<Round> rounds;
  do {
    rounds.push_back(plan_survey_round(setup, up_first, full_rates, survey_cost, is_open));
  } while (!rounds.back().empty());
  rounds.pop_back();
  return rounds;
}

std::vector<std::vector<std::size_t>> pack_apart(const AcceptSetup& setup,
                                                 std::span<const Trial> trials,
                                                 const LinkCost& cost) {
  std::vector<std::size_t> waiting(trials.size());
  std::iota(waiting.begin(), waiting.end(), 0);
  std::vector<std::vector<std::size_t>> rounds;
  while (!waiting.empty()) {
    RoundPlanner planner(setup, cost);
    std::vector<std::size_t>& round = rounds.emplace_back();
    std::erase_if(waiting, [&](std::size_t index) {
      if (!round.empty() && !planner.fits(trials[index])) {
        return false;
      }
      planner.reserve(trials[index]);
      if (rounds.size() <= kMaxIsolatedRounds) {
        planner.isolate(trials[index]);
      } else {
        planner.isolate_partly(trials[index]);
      }
      round.push_back(index);
      return true;
    });
  }
  return rounds;
}

}  // namespace crosstalk::accept
