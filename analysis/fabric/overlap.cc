#include "analysis/fabric/overlap.h"

#include <algorithm>
#include <map>
#include <set>

#include "analysis/stats/measurement.h"
#include "core/model/shuffle_rails.h"
#include "core/model/shuffle_size.h"

namespace crosstalk::analysis {
namespace {

constexpr double kOversubscribed = 1.05;

// Returns the switches between which the workload's traffic passes.
std::set<std::string> switches_crossed(const Plan& plan, const Cabling& cabling,
                                       std::size_t index) {
  const WorkloadPlan& workload = plan.workloads[index];
  const bool by_leaf = plan.topology.leaves.size() > 1;
  std::map<std::uint32_t, std::set<std::string>> by_rail;
  for (std::size_t number = 0; const Rank& rank : workload.ranks) {
    const auto& port = cabling.cable_of(index, number++).switch_port;
    std::set<std::string>& names = by_rail[workload.stays_on_rails() ? rank.rail : 0];
    if (by_leaf && rank.leaf) {
      names.insert(plan.topology.leaves.at(*rank.leaf).name);
    } else if (!by_leaf && port) {
      names.insert(port->device);
    }
  }
  std::set<std::string> switches;
  for (auto& [rail, names] : by_rail) {
    if (names.size() > 1) {
      switches.merge(names);
    }
  }
  return switches;
}

double speed_or_assumed(const Cable& cable) {
  return cable.rate.value_or(kAssumedLinkRate).per_second;
}

// Returns the share of a sender's traffic that can go to one receiver at the same time.
double share_for_receiver(const WorkloadPlan& workload, std::size_t receiver, double peers) {
  const ShuffleSpec* spec = workload.shuffle();
  if (spec != nullptr && spec->incast) {
    return 1;
  }
  const Skew skew = spec != nullptr ? spec->skew.value_or(Skew{}) : Skew{};
  return (is_hot_rank(workload, receiver) ? skew.factor : 1) / (skew.factor + peers - 1);
}

class OverlapFinder {
 public:
  OverlapFinder(const Plan& plan, const Cabling& cabling, std::size_t index)
      : plan_(plan), cabling_(cabling), switches_(switches_crossed(plan, cabling, index)) {
    for (std::size_t number = 0; const Rank& rank : plan.workloads[index].ranks) {
      const Cable* cable = &cabling.cable_of(index, number++);
      if (rank.sends) {
        sends_on_.insert(cable);
      }
      if (rank.receives) {
        receives_on_.insert(cable);
      }
    }
  }

  void add_other(std::size_t index) {
    const WorkloadPlan& other = plan_.workloads[index];
    const double peers = max_receivers_per_sender(other);
    std::vector<Senders> by_rail(other.shuffle_rails());
    for (std::size_t rank = 0; rank < other.ranks.size(); ++rank) {
      const Senders own = sender(index, rank);
      Senders& all = by_rail[rank / ranks_per_rail(other)];
      all = {all.shared + own.shared, all.outside + own.outside};
      overlap_.shares_host_link |= own.shared > 0;
    }
    for (std::size_t rank = 0; rank < other.ranks.size(); ++rank) {
      const Cable* cable = &cabling_.cable_of(index, rank);
      if (other.ranks[rank].receives && receives_on_.contains(cable)) {
        const Senders own = sender(index, rank);
        const Senders& all = by_rail[rank / ranks_per_rail(other)];
        const double part = share_for_receiver(other, rank, peers) / speed_or_assumed(*cable);
        Inflow& inflow = inflows_[cable];
        inflow.shared += (all.shared - own.shared) * part;
        inflow.outside += (all.outside - own.outside) * part;
        inflow.displaced += all.shared > own.shared ? peak_share(other, *cable) : 0;
      }
    }
    overlap_.may_share_uplinks |=
        std::ranges::any_of(switches_crossed(plan_, cabling_, index),
                            [&](const std::string& name) { return switches_.contains(name); });
  }

  // The workload is assumed to fill each of its receivers' links, minus what the other workloads
  // take from its senders' links.
  Overlap overlap() {
    for (const auto& [cable, inflow] : inflows_) {
      overlap_.shares_host_link = true;
      overlap_.shared_receivers.push_back(cable);
      const double gain = std::max(inflow.shared - std::min(inflow.displaced, 1.0), 0.0);
      if (1 + inflow.outside + gain > kOversubscribed) {
        overlap_.oversubscribed.push_back(cable);
      }
    }
    return overlap_;
  }

 private:
  // Another workload's peak rates in bits per second. `shared` comes from links that this workload
  // also sends on, and `outside` from all other links.
  struct Senders {
    double shared = 0;
    double outside = 0;
  };
  // The peak rates at one receiver, as link shares. `displaced` is the share that this workload
  // loses at its senders.
  struct Inflow {
    double shared = 0;
    double outside = 0;
    double displaced = 0;
  };

  static double peak_share(const WorkloadPlan& workload, const Cable& cable) {
    const ShuffleSpec* spec = workload.shuffle();
    return spec != nullptr && spec->rate
               ? std::min(spec->rate->per_second / speed_or_assumed(cable), 1.0)
               : 1;
  }

  Senders sender(std::size_t index, std::size_t rank) const {
    const WorkloadPlan& other = plan_.workloads[index];
    const Cable& cable = cabling_.cable_of(index, rank);
    const double rate =
        other.ranks[rank].sends ? peak_share(other, cable) * speed_or_assumed(cable) : 0;
    return sends_on_.contains(&cable) ? Senders{rate, 0} : Senders{0, rate};
  }

  const Plan& plan_;
  const Cabling& cabling_;
  std::set<std::string> switches_;
  std::set<const Cable*> sends_on_;
  std::set<const Cable*> receives_on_;
  std::map<const Cable*, Inflow> inflows_;
  Overlap overlap_;
};

}  // namespace

Overlap overlap_of(const Plan& plan, const Cabling& cabling, std::size_t workload) {
  OverlapFinder finder(plan, cabling, workload);
  for (const std::uint32_t other : all_workloads(plan)) {
    if (other != workload && plan.workloads[other].probe() == nullptr) {
      finder.add_other(other);
    }
  }
  return finder.overlap();
}

std::vector<std::uint32_t> workloads_under_test(const Plan& plan) {
  std::vector<std::uint32_t> under_test = all_workloads(plan);
  std::erase_if(under_test,
                [&](std::uint32_t index) { return sends_bursts(plan.workloads[index]); });
  return under_test.empty() ? all_workloads(plan) : under_test;
}

bool crosses_switches(const Plan& plan, const Cabling& cabling, std::size_t workload) {
  return !switches_crossed(plan, cabling, workload).empty();
}

}  // namespace crosstalk::analysis
