#include "gen/commands/accept/flows/steering.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "core/model/flows.h"
#include "core/util/random.h"

namespace crosstalk::accept {
namespace {

// On average, a batch hits each spine once for each flow that it lacks. So the last flow is missed
// by all batches with a chance of about e^-20.
constexpr std::size_t kMaxSteeringBatches = 24;
constexpr std::size_t kMinProbesPerBatch = 8;

// Flows of one rate between two leaves, whose NICs may be exchanged. `open` are the flows that have
// no port yet, and `spare` are as many pairs of NICs that no steered flow has taken.
struct Exchangeable {
  std::size_t spine_count = 0;
  std::vector<Flow*> open;
  std::vector<Flow> spare;
};

// A trial that needs its own NICs has groups of its own, whose keys start with its number and NICs.
using ExchangeKey = std::tuple<std::optional<std::size_t>, std::size_t, std::size_t, BitRate>;

ExchangeKey exchange_key(const AcceptSetup& setup, const Round& round, std::size_t trial,
                         const Flow& flow) {
  if (round[trial].takes_any_nics) {
    return {std::nullopt, setup.nics[flow.from].leaf, setup.nics[flow.to].leaf, flow.rate};
  }
  return {trial, flow.from, flow.to, flow.rate};
}

std::map<ExchangeKey, Exchangeable> exchangeable_groups(const AcceptSetup& setup, Round& round) {
  std::map<ExchangeKey, Exchangeable> groups;
  for (std::size_t trial = 0; trial < round.size() && setup.fabric.can_steer(); ++trial) {
    for (Flow& flow : round[trial].flows) {
      if (flow.spine) {
        Exchangeable& group = groups[exchange_key(setup, round, trial, flow)];
        group.spine_count = setup.fabric.leaves[setup.nics[flow.from].leaf].uplinks.size();
        group.open.push_back(&flow);
      }
    }
  }
  return groups;
}

std::size_t most_on_one_spine(std::span<Flow* const> flows) {
  std::map<std::optional<std::uint32_t>, std::size_t> counts;
  std::size_t most = 0;
  for (const Flow* flow : flows) {
    most = std::max(most, ++counts[flow->spine]);
  }
  return most;
}

// Gives the probe's NICs and port to an open flow through that spine, if there is one.
void take_probe(const Flow& probe, std::uint32_t spine, Exchangeable& group) {
  const auto open = std::ranges::find(group.open, spine, &Flow::spine);
  const auto spare = std::ranges::find_if(group.spare, [&](const Flow& each) {
    return each.to == probe.to && each.listener == probe.listener;
  });
  if (open != group.open.end() && spare != group.spare.end()) {
    **open = probe;
    (*open)->spine = spine;
    group.open.erase(open);
    group.spare.erase(spare);
  }
}

// Returns whether any probe was answered.
bool probe_batch(FlowRunner& runner, Random& random, std::map<ExchangeKey, Exchangeable>& groups) {
  std::vector<Flow> probes;
  std::vector<Exchangeable*> owners;
  for (auto& [key, group] : groups) {
    const std::size_t count =
        std::max(group.spine_count * most_on_one_spine(group.open), kMinProbesPerBatch);
    for (std::size_t index = 0; index < count; ++index) {
      probes.push_back(group.spare[index % group.spare.size()]);
      probes.back().label = random_flow_label(random);
      owners.push_back(&group);
    }
  }
  bool answered = false;
  for (std::size_t index = 0; const auto spine : runner.trace(probes)) {
    if (spine) {
      take_probe(probes[index], *spine, *owners[index]);
      answered = true;
    }
    ++index;
  }
  std::erase_if(groups, [](const auto& entry) { return entry.second.open.empty(); });
  return answered;
}

}  // namespace

void steer(const AcceptSetup& setup, FlowRunner& runner, std::uint64_t seed, Round& round) {
  Random random(seed);
  std::map<ExchangeKey, Exchangeable> groups = exchangeable_groups(setup, round);
  std::map<std::size_t, std::uint16_t> listeners;
  for (Trial& trial : round) {
    for (Flow& flow : trial.flows) {
      flow.label = random_flow_label(random);
    }
  }
  for (auto& [key, group] : groups) {
    for (Flow* flow : group.open) {
      flow->label = 0;
      flow->listener = listeners[flow->to]++;
      group.spare.push_back(*flow);
    }
  }
  for (std::size_t batch = 0; batch < kMaxSteeringBatches && !groups.empty(); ++batch) {
    if (!probe_batch(runner, random, groups) && batch > 0) {
      break;
    }
  }
  std::erase_if(round, [](const Trial& trial) {
    return std::ranges::count(trial.flows, 0, &Flow::label) > 0;
  });
}

double expected_probes(const AcceptSetup& setup, Round round) {
  double probes = 0;
  for (const auto& [key, group] : exchangeable_groups(setup, round)) {
    // This is the coupon collector's problem. The last batch adds about half of its size.
    const auto per_spine = static_cast<double>(most_on_one_spine(group.open));
    probes += static_cast<double>(group.spine_count) *
              (std::log(static_cast<double>(group.open.size())) + per_spine + 0.5);
  }
  return probes;
}

std::vector<Flow> flows_in(const Round& round) {
  std::vector<Flow> flows;
  for (const Trial& trial : round) {
    flows.insert(flows.end(), trial.flows.begin(), trial.flows.end());
  }
  return flows;
}

}  // namespace crosstalk::accept
