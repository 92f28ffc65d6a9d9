#include "gen/commands/accept/links/counted_uplinks.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/model/flows.h"
#include "core/util/random.h"
#include "gen/commands/accept/flows/flow_totals.h"
#include "gen/commands/accept/links/link_search.h"

namespace crosstalk::accept {
namespace {

using analysis::LinkResult;
using analysis::Verdict;

constexpr std::size_t kFlowsPerUplink = 8;
constexpr std::size_t kMinFlowsPerNic = 8;
constexpr std::size_t kMaxFlowsPerNic = 64;
// No uplink is congested at this share of the leaf's capacity, however the flows are hashed.
constexpr double kLightShare = 0.25;

using LeafPair = std::pair<std::uint32_t, std::uint32_t>;

// Each leaf, with the next of its plane.
std::vector<LeafPair> leaf_ring(const Fabric& fabric) {
  std::vector<LeafPair> pairs;
  for (const FabricSpine& plane : fabric.spines) {
    for (std::size_t index = 0; index < plane.uplinks.size(); ++index) {
      pairs.emplace_back(fabric.uplinks[plane.uplinks[index]].leaf,
                         fabric.uplinks[plane.uplinks[(index + 1) % plane.uplinks.size()]].leaf);
    }
  }
  return pairs;
}

// Divides the pairs into turns in which no leaf both sends and receives. Otherwise a flow's
// acknowledgements would queue behind other flows' data, and it could not fill its uplink.
std::vector<std::vector<LeafPair>> in_turns(const std::vector<LeafPair>& pairs) {
  std::vector<std::vector<LeafPair>> turns;
  for (const LeafPair& pair : pairs) {
    const auto is_opposed = [&](const LeafPair& other) {
      return other.second == pair.first || other.first == pair.second;
    };
    auto turn = std::ranges::find_if(
        turns, [&](const auto& each) { return std::ranges::none_of(each, is_opposed); });
    if (turn == turns.end()) {
      turn = turns.emplace(turn);
    }
    turn->push_back(pair);
  }
  return turns;
}

// How often each leaf sends at full load, at most.
std::size_t full_load_tries(const AcceptSetup& setup) {
  const bool has_counters = std::ranges::any_of(setup.fabric.listed, &ListedUplink::has_counters);
  return !has_counters ? 0 : setup.options.quick ? 2 : 6;
}

void add_passes(const AcceptSetup& setup, const analysis::FlowRun& run,
                std::span<LinkResult> uplinks) {
  std::map<PortId, const analysis::PortRecord*> ports;
  for (const analysis::PortRecord& port : run.ports) {
    ports[port.port] = &port;
  }
  for (std::size_t index = 0; const ListedUplink& listed : setup.fabric.listed) {
    LinkResult& link = uplinks[index++];
    const FabricLeaf& leaf = setup.fabric.leaves[listed.leaf];
    const auto port = ports.find({true, leaf.name, listed.port});
    if (port == ports.end()) {
      continue;
    }
    for (const auto& [direction, rate] :
         {std::pair{&link.up, port->second->sent}, {&link.down, port->second->received}}) {
      const double share = rate.value_or(BitRate{}).per_second / leaf.uplink_rate.per_second;
      if (rate && direction->verdict != Verdict::pass && share >= direction->value.value_or(0)) {
        *direction = {
            share >= setup.options.profile.min_rates.bandwidth ? Verdict::pass : Verdict::none,
            share, run.name};
      }
    }
  }
}

std::vector<analysis::Finding> find_loss_under_light_load(const AcceptSetup& setup,
                                                          FlowRunner& runner) {
  const Fabric& fabric = setup.fabric;
  const std::vector<std::size_t> counts = fabric.uplink_counts();
  const std::vector<LeafPair> pairs = leaf_ring(fabric);
  std::vector<Flow> flows;
  std::vector<std::size_t> ends;
  for (const auto& [from, to] : pairs) {
    SpreadLoad load = spread_flows(setup, from, to, 0);
    const double capacity =
        static_cast<double>(std::max<std::size_t>(std::min(counts[from], counts[to]), 1)) *
        std::min(fabric.leaves[from].uplink_rate, fabric.leaves[to].uplink_rate).per_second;
    for (Flow& flow : load.flows) {
      flow.rate = {kLightShare * std::min(capacity, load.nic_rate.per_second) /
                   static_cast<double>(load.flows.size())};
      flows.push_back(flow);
    }
    ends.push_back(flows.size());
  }
  // A miss is retested with the same ports, and only what is lost both times is a finding.
  std::vector<std::vector<std::string>> losses(pairs.size());
  std::vector<std::string> runs;
  for (const char* name : {"uplinks-light", "uplinks-light-again"}) {
    const analysis::FlowRun run = runner.run(name, flows, link_timing(setup));
    runs.push_back(run.name);
    for (std::size_t pair = 0, first = 0; pair < pairs.size(); first = ends[pair++]) {
      const FlowTotals totals = totals_of(std::span{flows}.subspan(first, ends[pair] - first),
                                          std::span{run.flows}.subspan(first));
      // One lossy uplink carries only its share of the packets.
      if (totals.loses_more_than(
              setup.options.profile.lost /
              static_cast<double>(std::max<std::size_t>(counts[pairs[pair].first], 1)))) {
        losses[pair].push_back(totals.loss_text());
      }
    }
    if (std::ranges::all_of(losses, &std::vector<std::string>::empty)) {
      break;
    }
  }
  std::vector<analysis::Finding> findings;
  for (std::size_t pair = 0; pair < pairs.size(); ++pair) {
    if (!losses[pair].empty()) {
      const std::string& from = fabric.leaves[pairs[pair].first].name;
      const std::string& to = fabric.leaves[pairs[pair].second].name;
      findings.push_back(analysis::finding_with_usual_advice(
          losses[pair].size() > 1 ? analysis::FindingCode::loss
                                  : analysis::FindingCode::intermittent_link,
          {std::min(from, to), std::max(from, to)},
          fmt::format("flows from {} to {} {} under a light load, in {} of 2 tries", from, to,
                      losses[pair].front(), losses[pair].size())));
      findings.back().runs = runs;
    }
  }
  return findings;
}

}  // namespace

SpreadLoad spread_flows(const AcceptSetup& setup, std::uint32_t from_leaf, std::uint32_t to_leaf,
                        std::uint64_t seed) {
  const std::vector<std::size_t> senders = setup.usable(setup.fabric.leaves[from_leaf].nics);
  const std::vector<std::size_t> receivers = setup.usable(setup.fabric.leaves[to_leaf].nics);
  const std::size_t pairs = std::min(senders.size(), receivers.size());
  const auto uplinks = static_cast<std::size_t>(
      std::ranges::count(setup.fabric.listed, from_leaf, &ListedUplink::leaf));
  Random random(derive_seed(seed, from_leaf, to_leaf));
  SpreadLoad load;
  for (std::size_t pair = 0; pair < pairs; ++pair) {
    Flow flow{senders[pair], receivers[(pair + 1) % pairs]};
    if (setup.nics[flow.from].host == setup.nics[flow.to].host) {
      continue;
    }
    const BitRate rate = std::min(setup.nics[flow.from].rate, setup.nics[flow.to].rate);
    load.nic_rate.per_second += rate.per_second;
    std::size_t count =
        std::clamp(divide_up(kFlowsPerUplink * uplinks, pairs), kMinFlowsPerNic, kMaxFlowsPerNic);
    flow.rate = rate;
    if (transport_of(setup, flow) != TransportKind::rdma && rate > kMaxRatePerConnection) {
      flow.rate = kMaxRatePerConnection;
      count = std::max(count, static_cast<std::size_t>(2 * rate.per_second / flow.rate.per_second));
    }
    flow.window = from_seconds(2 * to_seconds(Flow::kUsualWindow) * rate.per_second /
                               flow.rate.per_second / static_cast<double>(count));
    for (; count > 0; --count) {
      flow.label = random_flow_label(random);
      load.flows.push_back(flow);
    }
  }
  return load;
}

std::size_t counted_uplink_runs(const AcceptSetup& setup) {
  return setup.fabric.uplinks.empty()
             ? 0
             : 1 + full_load_tries(setup) * in_turns(leaf_ring(setup.fabric)).size();
}

std::vector<analysis::Finding> test_uplinks_by_counters(const AcceptSetup& setup,
                                                        FlowRunner& runner,
                                                        std::span<LinkResult> uplinks) {
  const auto has_passed = [](const LinkResult& link) { return link.was_tested(); };
  if (setup.fabric.uplinks.empty() ||
      (!uplinks.empty() && std::ranges::all_of(uplinks, has_passed))) {
    return {};
  }
  std::vector<analysis::Finding> findings = find_loss_under_light_load(setup, runner);
  const auto turns = in_turns(leaf_ring(setup.fabric));
  for (std::size_t number = 1;
       number <= full_load_tries(setup) * turns.size() && !std::ranges::all_of(uplinks, has_passed);
       ++number) {
    std::vector<Flow> flows;
    for (const auto& [from, to] : turns[(number - 1) % turns.size()]) {
      std::ranges::copy(spread_flows(setup, from, to, number).flows, std::back_inserter(flows));
    }
    add_passes(setup,
               runner.run(fmt::format("uplinks-{}", number), flows,
                          flow_timing(setup.options.profile.phase)),
               uplinks);
  }
  // The loss cannot be traced to one uplink, so none of these leaves' uplinks is cleared.
  for (const analysis::Finding& finding : findings) {
    for (LinkResult& link : uplinks) {
      if (std::ranges::count(finding.where, link.lower) > 0) {
        link.up.verdict = link.down.verdict = Verdict::inconclusive;
      }
    }
  }
  return findings;
}

}  // namespace crosstalk::accept
