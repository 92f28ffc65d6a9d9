#include "gen/commands/accept/links/identify.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "analysis/fabric/cabling.h"
#include "gen/commands/accept/fabric/make_fabric.h"
#include "gen/commands/accept/links/round_planner.h"

namespace crosstalk::accept {
namespace {

constexpr std::uint64_t kIdentifySeed = 2;

LinkCost any_usable_link(const LinkMap& links) {
  return [&links](DirectedLink link) {
    return links.is_excluded(link) ? std::nullopt : std::optional(0);
  };
}

// The leaves that have counters for their uplinks.
std::set<std::uint32_t> counted_leaves(const AcceptSetup& setup) {
  std::set<std::uint32_t> leaves;
  for (const ListedUplink& link : setup.fabric.listed) {
    if (link.has_counters) {
      leaves.insert(link.leaf);
    }
  }
  return leaves;
}

// The leaves from which each spine has been tried. A bad link can keep one try from naming it.
using NamingTries = std::map<std::uint32_t, std::set<std::uint32_t>>;

// Each leaf sends one flow, through a spine that has no name yet.
Round plan_naming(const AcceptSetup& setup, NamingTries& tries) {
  constexpr std::size_t kMaxTries = 2;
  std::set<std::uint32_t> in_round;
  const LinkMap links(setup);
  RoundPlanner planner(setup, any_usable_link(links));
  Round round;
  for (const std::uint32_t leaf : counted_leaves(setup)) {
    for (const std::size_t uplink : setup.fabric.leaves[leaf].uplinks) {
      const DirectedLink link = links.of_uplink(uplink, Direction::up);
      const std::uint32_t spine = setup.fabric.uplinks[uplink].spine;
      if (setup.fabric.spines[spine].is_named() || in_round.contains(spine) ||
          tries[spine].size() == kMaxTries || tries[spine].contains(leaf) ||
          links.is_excluded(link)) {
        continue;
      }
      const BitRate rate =
          std::min({links.rate_of(link), setup.median_link_rate, kMaxRatePerConnection});
      if (Trial trial = planner.plan(link, rate); !trial.flows.empty()) {
        planner.reserve(trial);
        round.push_back(std::move(trial));
        in_round.insert(spine);
        tries[spine].insert(leaf);
        break;
      }
    }
  }
  return round;
}

// The neighbour on the leaf's port that sent what the flow delivered, if only one did.
std::optional<std::string> busy_neighbour(const analysis::FlowRun& run, const std::string& leaf,
                                          const analysis::FlowRecord& flow) {
  // Another port may send acknowledgements at up to this share of a flow's rate.
  constexpr double kMaxAcknowledgementShare = 0.05;
  const BitRate minimum{
      std::max(flow.delivered.per_second / 2, kMaxAcknowledgementShare * flow.asked.per_second)};
  std::vector<std::string> peers;
  for (const analysis::PortRecord& port : run.ports) {
    if (port.port.device == leaf && port.sent > minimum) {
      peers.push_back(analysis::split_peer(port.peer).first);
    }
  }
  return peers.size() == 1 && !peers.front().empty() && flow.delivered > minimum
             ? std::optional(peers.front())
             : std::nullopt;
}

bool has_port_rates(const analysis::FlowRun& run) {
  return std::ranges::any_of(
      run.ports, [](const analysis::PortRecord& port) { return port.sent.has_value(); });
}

}  // namespace

void probe_unseen_uplinks(AcceptSetup& setup, FlowRunner& runner) {
  const LinkMap links(setup);
  RoundPlanner planner(setup, any_usable_link(links));
  Round probes;
  for (std::size_t uplink = 0; uplink < setup.fabric.uplinks.size(); ++uplink) {
    if (setup.fabric.uplinks[uplink].state == Uplink::State::unseen) {
      const DirectedLink link = links.of_uplink(uplink, Direction::up);
      probes.push_back(planner.plan(link, links.rate_of(link)));
      probes.back().flows.resize(std::min<std::size_t>(probes.back().flows.size(), 1));
    }
  }
  steer(setup, runner, kIdentifySeed, probes);
  for (const Flow& flow : flows_in(probes)) {
    setup.fabric.uplinks[links.uplink_of(links.path_of(flow)[1])].state = Uplink::State::usable;
  }
}

Timing naming_timing() { return flow_timing(400ms); }

std::size_t naming_runs(const AcceptSetup& setup) {
  const std::size_t leaves = counted_leaves(setup).size();
  const auto unnamed = static_cast<std::size_t>(
      std::ranges::count(setup.fabric.spines, false, &FabricSpine::is_named));
  return leaves == 0 || !setup.fabric.can_steer() ? 0 : divide_up(unnamed, leaves);
}

void name_spines(AcceptSetup& setup, FlowRunner& runner) {
  Fabric& fabric = setup.fabric;
  NamingTries tries;
  std::set<std::string> taken;
  std::ranges::transform(fabric.spines, std::inserter(taken, taken.end()), &FabricSpine::name);
  Timing timing = naming_timing();
  for (std::size_t number = 1;; ++number) {
    Round round = plan_naming(setup, tries);
    steer(setup, runner, kIdentifySeed + number, round);
    if (round.empty()) {
      break;
    }
    const std::vector<Flow> flows = flows_in(round);
    analysis::FlowRun run = runner.run(fmt::format("spine-names-{}", number), flows, timing);
    // A switch that updates its counters slowly may need the whole of a phase.
    if (!has_port_rates(run) && timing.phase < setup.options.profile.phase) {
      timing = flow_timing(setup.options.profile.phase);
      run = runner.run(fmt::format("spine-names-{}-longer", number), flows, timing);
    }
    if (!has_port_rates(run)) {
      break;
    }
    for (std::size_t index = 0; const Flow& flow : flows) {
      const std::string& leaf = fabric.leaves[setup.nics[flow.from].leaf].name;
      if (const auto name = busy_neighbour(run, leaf, run.flows[index++]);
          name && taken.insert(*name).second) {
        fabric.spines[flow.spine.value_or(0)].name = *name;
      }
    }
  }
  mark_avoided_uplinks(setup);
}

}  // namespace crosstalk::accept
