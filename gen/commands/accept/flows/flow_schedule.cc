#include "gen/commands/accept/flows/flow_schedule.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/model/flows.h"
#include "core/util/random.h"
#include "gen/commands/accept/links/counted_uplinks.h"
#include "gen/commands/accept/links/round_planner.h"

namespace crosstalk::accept {
namespace {

using analysis::TestKind;

constexpr std::size_t kMinGroup = 3;       // Two senders and one receiver.
constexpr std::size_t kMaxIncastNics = 8;  // Seven senders and one receiver.
// TCP may queue several times as much as RoCE, so that RoCE gets little of a queue that they share.
constexpr Nanos kRoceWindowBesideTcp = Flow::kUsualWindow / 2;
constexpr Nanos kTcpWindowBesideRoce = 2 * Flow::kUsualWindow;

void add_group(TestRun& run, NicGroup group, GroupLoad load) {
  Random random(derive_seed(group.front(), group.back(), static_cast<int>(run.test)));
  for (Flow& flow : load.flows) {
    flow.label = flow.label != 0 ? flow.label : random_flow_label(random);
  }
  run.groups.push_back(std::move(group));
  run.loads.push_back(std::move(load));
}

// The leaves of each plane that have working NICs.
std::map<std::uint32_t, std::vector<std::uint32_t>> leaves_by_plane(const AcceptSetup& setup) {
  std::map<std::uint32_t, std::vector<std::uint32_t>> planes;
  for (std::uint32_t number = 0; const FabricLeaf& leaf : setup.fabric.leaves) {
    if (!leaf.uplinks.empty() && !setup.usable(leaf.nics).empty()) {
      planes[leaf.plane].push_back(number);
    }
    ++number;
  }
  std::erase_if(planes, [](const auto& entry) { return entry.second.size() < 2; });
  return planes;
}

void add_steered_bisection(const AcceptSetup& setup, const Steerer& steer_round,
                           RoundPlanner& planner, TestRun& run) {
  std::vector<bool> is_in_first_half(setup.fabric.leaves.size());
  for (const auto& [plane, leaves] : leaves_by_plane(setup)) {
    for (const std::uint32_t leaf : std::span{leaves}.first(leaves.size() / 2)) {
      is_in_first_half[leaf] = true;
    }
  }
  planner.cross_only(std::move(is_in_first_half));
  const LinkMap links(setup);
  Round round;
  for (std::size_t uplink = 0; uplink < setup.fabric.uplinks.size(); ++uplink) {
    const DirectedLink link = links.of_uplink(uplink, Direction::up);
    if (Trial trial = links.is_excluded(link) ? Trial{} : planner.plan(link, links.rate_of(link));
        !trial.flows.empty()) {
      planner.reserve(trial);
      trial.takes_any_nics = true;
      round.push_back(std::move(trial));
    }
  }
  steer_round(round);
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::vector<Flow>> by_leaves;
  for (const Flow& flow : flows_in(round)) {
    by_leaves[{setup.nics[flow.from].leaf, setup.nics[flow.to].leaf}].push_back(flow);
  }
  for (const auto& [leaves, flows] : by_leaves) {
    add_group(run, nics_in(flows), {flows, total_rate(flows)});
  }
}

void add_unsteered_bisection(const AcceptSetup& setup, TestRun& run) {
  const Fabric& fabric = setup.fabric;
  const std::vector<std::size_t> counts = fabric.uplink_counts();
  for (auto [plane, leaves] : leaves_by_plane(setup)) {
    std::erase_if(leaves, [&](std::uint32_t leaf) { return fabric.leaves[leaf].has_bad_uplink; });
    for (std::size_t half = leaves.size() / 2, index = 0; index < 2 * half; ++index) {
      const std::uint32_t from = leaves[index];
      const std::uint32_t to = leaves[(index + half) % (2 * half)];
      auto [flows, expected] = spread_flows(setup, from, to, 0);
      for (const std::uint32_t leaf : {from, to}) {
        if (counts[leaf] > 0) {
          expected = std::min(expected, BitRate{static_cast<double>(counts[leaf]) *
                                                fabric.leaves[leaf].uplink_rate.per_second});
        }
      }
      if (!flows.empty()) {
        add_group(run, nics_in(flows), {flows, expected, true});
      }
    }
  }
}

// The working NICs of one rail, leaf by leaf.
std::map<std::uint32_t, NicGroup> nics_by_leaf(const AcceptSetup& setup, const NicGroup& rail) {
  std::map<std::uint32_t, NicGroup> by_leaf;
  for (const std::size_t nic : rail) {
    by_leaf[setup.nics[nic].leaf].push_back(nic);
  }
  return by_leaf;
}

// Returns whether some NIC was left over. On `turn` 1 it takes part instead of another.
bool add_halves_of_lone_leaves(const AcceptSetup& setup, std::size_t turn, RoundPlanner& planner,
                               TestRun& run) {
  const auto planes = leaves_by_plane(setup);
  bool has_odd_nic = false;
  for (const NicGroup& rail : setup.rails()) {
    for (const auto& [leaf, nics] : nics_by_leaf(setup, rail)) {
      const FabricLeaf& own = setup.fabric.leaves[leaf];
      if (planes.contains(own.plane) || nics.size() < 2) {
        continue;
      }
      has_odd_nic |= nics.size() % 2 != 0;
      for (std::size_t half = nics.size() / 2, index = 0; index < half; ++index) {
        const std::size_t other = nics[index + half + turn * (nics.size() % 2)];
        for (const auto& [from, to] : {std::pair{nics[index], other}, {other, nics[index]}}) {
          Trial trial;
          if (const BitRate rate = planner.room_between(from, to); rate.per_second > 0) {
            add_flow(setup, {from, to, rate}, trial.flows);
            planner.reserve(trial);
            add_group(run, {from, to}, {trial.flows, rate, own.name.empty()});
          }
        }
      }
    }
  }
  return has_odd_nic;
}

// Divides a rail into groups of at least kMinGroup NICs, where that is possible. `count_for` gives
// the number of groups for a leaf that has that many. Smaller leaves are combined whole, so that no
// two groups use the uplinks of one leaf.
std::vector<NicGroup> local_groups(const AcceptSetup& setup, const NicGroup& rail,
                                   std::size_t (*count_for)(std::size_t)) {
  std::vector<NicGroup> groups;
  std::map<std::uint32_t, NicGroup> pooled_by_plane;
  std::map<std::uint32_t, std::size_t> last_group_by_plane;
  for (const auto& [leaf, nics] : nics_by_leaf(setup, rail)) {
    const FabricLeaf& own = setup.fabric.leaves[leaf];
    if (nics.size() < kMinGroup && !own.has_bad_uplink) {
      NicGroup& pooled = pooled_by_plane[own.plane];
      pooled.insert(pooled.end(), nics.begin(), nics.end());
      if (pooled.size() < kMinGroup || count_for(pooled.size() + 2) < 2) {
        continue;
      }
      groups.push_back(std::exchange(pooled, {}));
    } else {
      const std::size_t first = groups.size();
      groups.resize(first + std::max<std::size_t>(count_for(nics.size()), 1));
      for (std::size_t index = 0; index < nics.size(); ++index) {
        groups[first + index % (groups.size() - first)].push_back(nics[index]);
      }
    }
    if (!own.has_bad_uplink) {
      last_group_by_plane[own.plane] = groups.size() - 1;
    }
  }
  for (const auto& [plane, pooled] : pooled_by_plane) {
    const auto last = last_group_by_plane.find(plane);
    NicGroup& group = pooled.size() < kMinGroup && last != last_group_by_plane.end()
                          ? groups[last->second]
                          : groups.emplace_back();
    group.insert(group.end(), pooled.begin(), pooled.end());
  }
  return groups;
}

// Puts the receiver of this turn first, and the other NICs of its leaf before the rest.
NicGroup with_receiver(const AcceptSetup& setup, NicGroup group, std::size_t turn) {
  std::ranges::rotate(group, group.begin() + static_cast<std::ptrdiff_t>(turn));
  std::ranges::stable_partition(group, [&, leaf = setup.nics[group.front()].leaf](std::size_t nic) {
    return setup.nics[nic].leaf == leaf;
  });
  return group;
}

// The rate at which the senders can surely reach the receiver. All those on other leaves may be
// hashed onto one uplink.
BitRate rate_into(const AcceptSetup& setup, std::size_t receiver,
                  std::span<const std::size_t> senders) {
  const Nic& to = setup.nics[receiver];
  double local = 0;
  double remote = 0;
  for (const std::size_t sender : senders) {
    const Nic& from = setup.nics[sender];
    if (from.leaf == to.leaf) {
      local += from.rate.per_second;
    } else {
      remote = std::max(remote, std::min({from.rate, setup.fabric.leaves[from.leaf].uplink_rate,
                                          setup.fabric.leaves[to.leaf].uplink_rate})
                                    .per_second);
    }
  }
  return {std::min(to.rate.per_second, local + remote)};
}

void add_incast(const AcceptSetup& setup, NicGroup group, TestRun& run) {
  group.resize(std::min(group.size(), kMaxIncastNics));
  const auto senders = std::span{group}.subspan(1);
  GroupLoad load{.expected = rate_into(setup, group.front(), senders)};
  for (const std::size_t sender : senders) {
    add_flow(setup,
             {.from = sender,
              .to = group.front(),
              .rate = setup.nics[sender].rate,
              .window = 2 * Flow::kUsualWindow / std::ssize(senders)},
             load.flows);
  }
  add_group(run, std::move(group), std::move(load));
}

void add_competition(const AcceptSetup& setup, NicGroup group, TestRun& run) {
  group.resize(std::min(group.size(), kMinGroup));
  const std::size_t receiver = group[0];
  GroupLoad load{.expected = rate_into(setup, receiver, std::span{group}.subspan(1, 1))};
  add_flow(
      setup,
      {.from = group[1], .to = receiver, .rate = load.expected, .window = kRoceWindowBesideTcp},
      load.flows);
  if (run.test == TestKind::tcp_inside) {
    add_flow(setup,
             {.from = group.back(),
              .to = receiver,
              .rate = {setup.options.profile.background * load.expected.per_second},
              .flow_class = FlowClass::tcp_in_roce_class,
              .window = kTcpWindowBesideRoce},
             load.flows);
  } else {
    for (const std::size_t sender : std::span{group}.subspan(1)) {
      add_flow(setup,
               {.from = sender,
                .to = receiver,
                .rate = setup.nics[sender].rate,
                .flow_class = FlowClass::tcp,
                .window = kTcpWindowBesideRoce},
               load.flows);
    }
  }
  add_group(run, std::move(group), std::move(load));
}

// Adds a run for each turn, in which the next NIC of each group is the receiver.
void add_turns(const AcceptSetup& setup, std::span<const NicGroup> groups, std::size_t max_turns,
               const TestRun& pattern, void (*add)(const AcceptSetup&, NicGroup, TestRun&),
               std::vector<TestRun>& runs) {
  for (std::size_t turn = 0; turn < max_turns; ++turn) {
    TestRun run = pattern;
    run.name += fmt::format("-{}", turn + 1);
    for (const NicGroup& group : groups) {
      if (turn < group.size()) {
        add(setup, with_receiver(setup, group, turn), run);
      }
    }
    if (run.groups.empty()) {
      return;
    }
    runs.push_back(std::move(run));
  }
}

std::size_t max_turns_of(const AcceptSetup& setup) {
  return setup.options.quick ? 1 : setup.nics.size();
}

}  // namespace

std::vector<TestRun> bisection_runs(const AcceptSetup& setup, const Steerer& steer_round) {
  const LinkMap links(setup);
  std::vector<TestRun> runs;
  for (bool needs_run = true; needs_run;) {
    TestRun run{fmt::format("bisection-{}", runs.size() + 1), TestKind::bisection};
    RoundPlanner planner(setup, [&](DirectedLink link) {
      return links.is_excluded(link) ? std::nullopt : std::optional(0);
    });
    if (runs.empty() && setup.options.profile.uplinks_in_scope) {
      if (setup.fabric.can_steer()) {
        add_steered_bisection(setup, steer_round, planner, run);
      } else {
        add_unsteered_bisection(setup, run);
      }
    }
    needs_run = add_halves_of_lone_leaves(setup, runs.size(), planner, run) && runs.empty();
    runs.push_back(std::move(run));
  }
  std::erase_if(runs, [](const TestRun& run) { return run.groups.empty(); });
  return runs;
}

std::vector<TestRun> incast_runs(const AcceptSetup& setup) {
  const std::vector<NicGroup> rails = setup.rails();
  const std::vector<std::vector<std::size_t>> batches = rail_batches(setup, false);
  std::vector<TestRun> runs;
  for (const std::vector<std::size_t>& batch : batches) {
    std::vector<NicGroup> groups;
    for (const std::size_t rail : batch) {
      std::ranges::copy_if(
          local_groups(setup, rails[rail],
                       [](std::size_t nics) { return divide_up(nics, kMaxIncastNics); }),
          std::back_inserter(groups),
          [](const NicGroup& group) { return group.size() >= kMinGroup; });
    }
    const std::string name =
        batches.size() > 1 ? name_on_rail(setup, "incast", batch.front()) : "incast";
    add_turns(setup, groups, max_turns_of(setup), {name, TestKind::incast}, add_incast, runs);
  }
  return runs;
}

// The rails take turns, because TCP at full rate on all of a host's NICs would need too many cores.
std::vector<TestRun> interference_runs(const AcceptSetup& setup) {
  std::vector<TestRun> runs;
  for (std::size_t rail = 0; const NicGroup& nics : setup.rails()) {
    std::vector<NicGroup> groups =
        local_groups(setup, nics, [](std::size_t count) { return count / kMinGroup; });
    std::erase_if(groups, [](const NicGroup& group) { return group.size() < 2; });
    add_turns(setup, groups, max_turns_of(setup),
              {name_on_rail(setup, "tcp-outside", rail), TestKind::tcp_outside}, add_competition,
              runs);
    add_turns(setup, groups, 1, {name_on_rail(setup, "tcp-inside", rail), TestKind::tcp_inside},
              add_competition, runs);
    ++rail;
  }
  return runs;
}

}  // namespace crosstalk::accept
