#include "analysis/headroom.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "core/ceiling.h"

namespace crosstalk::analysis {
namespace {

constexpr double kSaturated = 0.9;
// Of the link's ceiling, or of the rate asked for: then it was that which set the rate.
constexpr double kFull = 0.95;
// Of a sample's mean time: a delay of the generator's own that is too large to ignore.
constexpr double kNotableDelay = 0.1;
// Of the measured time.
constexpr double kNotableSumming = 0.25;
constexpr double kNotableWaiting = 0.25;
// Of PCIe's rate after line coding. Its headers and descriptors leave 75 to 90% for payload.
constexpr double kFullSlot = 0.75;
constexpr double kBestOfSlot = 0.9;

double real(std::int64_t value) { return static_cast<double>(value); }

double measured_nanos(const Plan& plan, const Series& series) {
  return real(plan.timing.phase.count()) * real(std::ssize(series.rounds()));
}

// Payload through one rank's port, in bits per second.
struct Traffic {
  double sent = 0;
  double received = 0;
};

Traffic traffic_of(const Plan& plan, const WorkloadPlan& workload, const Series& series,
                   std::size_t rank) {
  if (series.count() == 0) {
    return {};
  }
  if (const CollectiveSpec* collective = workload.collective()) {
    const double ranks = real(std::ssize(workload.ranks));
    const double bus =
        8e9 * static_cast<double>(collective->size) * 2 * (ranks - 1) / ranks / series.mean();
    return {bus, bus};
  }
  // Every sender sends the same bursts, so its part of the bursts is its part of the goodput.
  const double per_byte = 8e9 / measured_nanos(plan, series);
  return {per_byte * real(series.total(&Counters::bytes_measured)) *
              real(series.total(&Counters::samples, rank)) / real(series.count()),
          per_byte * real(series.total(&Counters::bytes_measured, rank))};
}

// A card's functions share its slot.
std::string_view slot_of(const Rank& rank) {
  const std::string_view address = rank.port ? std::string_view(rank.port->pci_address) : "";
  return address.substr(0, address.rfind(':'));
}

class Inspector {
 public:
  Inspector(const Plan& plan, std::span<const WorkloadSeries> all, std::size_t workload,
            Condition condition)
      : plan_(plan),
        all_(all),
        workload_(plan.workloads[workload]),
        alone_(all[workload].alone),
        series_(all[workload].*condition) {}

  std::vector<GeneratorLimit> limits() {
    if (series_.count() == 0) {
      return {};
    }
    if (!is_full(series_)) {
      inspect_cores();
      inspect_memory();
    }
    inspect_slots();
    inspect_delays();
    return limits_;
  }

 private:
  double total(std::int64_t Counters::* counter, std::size_t rank) const {
    return real(series_.total(counter, rank));
  }

  bool is_full(const Series& series) const {
    double rate = 0;
    double asked = 0;
    const ShuffleSpec* shuffle = workload_.shuffle();
    for (std::size_t rank = 0; rank < (shuffle != nullptr ? workload_.ranks.size() : 1); ++rank) {
      rate += traffic_of(plan_, workload_, series, rank).received;
      asked += shuffle != nullptr && shuffle->rate && workload_.ranks[rank].sends
                   ? shuffle->rate->per_second
                   : 0;
    }
    return (workload_.ceiling && rate >= kFull * workload_.ceiling->per_second) ||
           (asked > 0 && rate >= kFull * asked);
  }

  void limit(const std::function<bool(std::size_t)>& applies, std::string evidence,
             std::string advice) {
    std::vector<std::string> where;
    for (std::size_t rank = 0; rank < workload_.ranks.size(); ++rank) {
      if (applies(rank)) {
        where.push_back(rank_name(plan_, workload_.ranks[rank]));
      }
    }
    if (!where.empty()) {
      limits_.push_back({std::move(where), std::move(evidence), std::move(advice)});
    }
  }

  void inspect_cores() {
    const bool dpdk = carrier_name(workload_) == "dpdk" || carrier_name(workload_) == "mixed";
    const auto any_thread = [this](Nanos ThreadLoad::* time, double share) {
      return [this, time, share](std::size_t rank) {
        return std::ranges::any_of(series_.threads(rank), [&](const ThreadLoad& thread) {
          return real((thread.*time).count()) > share * measured_nanos(plan_, series_);
        });
      };
    };
    limit(any_thread(&ThreadLoad::kept_waiting, kNotableWaiting),
          "a data-plane thread spent over 25% of the time waiting for a core",
          "start the agent with --cores that nothing else uses, or run fewer threads");
    limit(any_thread(&ThreadLoad::busy, kSaturated), "a data-plane core was over 90% busy",
          fmt::format("the rate is the core's, not the fabric's; give the agent more cores and run "
                      "with `--set {}.threads={}`, or use a larger MTU",
                      dpdk ? "shuffle" : workload_.name, 2 * workload_.threads));
  }

  void inspect_memory() {
    limit(
        [&](std::size_t rank) {
          return total(&Counters::sum_ns, rank) > kNotableSumming * measured_nanos(plan_, series_);
        },
        "a core spent over 25% of the time summing through memory",
        fmt::format("run with `--set {}.reduce=verify`, or with more threads", workload_.name));
    // Nothing shows a busy link between sockets, so it is blamed only if the port is not filled
    // alone.
    limit(
        [&](std::size_t rank) {
          return !is_full(alone_) &&
                 std::ranges::any_of(series_.threads(rank), &ThreadLoad::remote);
        },
        "a thread and its memory were on another NUMA node than the NIC",
        "start the agent with --cores on the NIC's node; `lstopo` shows which they are");
  }

  // What all that ran on the rank's card sent and received.
  Traffic slot_traffic(const Rank& own) const {
    const bool together = &series_ != &alone_;
    Traffic sum;
    for (std::size_t index = 0; index < plan_.workloads.size(); ++index) {
      const WorkloadPlan& workload = plan_.workloads[index];
      for (std::size_t rank = 0;
           (together || &workload == &workload_) && rank < workload.ranks.size(); ++rank) {
        if (workload.ranks[rank].host == own.host &&
            slot_of(workload.ranks[rank]) == slot_of(own)) {
          const Traffic traffic =
              traffic_of(plan_, workload, together ? all_[index].together : alone_, rank);
          sum = {sum.sent + traffic.sent, sum.received + traffic.received};
        }
      }
    }
    return sum;
  }

  bool fills_slot(std::size_t index) const {
    const Rank& rank = workload_.ranks[index];
    Port port = rank.port.value_or(Port{});
    const auto slot = std::exchange(port.pcie_rate, std::nullopt);
    const auto link = payload_rate(port, rank.carrier, port.mtu);
    if (!slot) {
      return false;
    }
    const Traffic traffic = slot_traffic(rank);
    const Traffic own = traffic_of(plan_, workload_, series_, index);
    const double rate = std::max(traffic.sent, traffic.received);
    // More than one link's worth can only be a card's two ports, which may outrun an ample slot.
    const bool slot_is_narrower =
        !link || kBestOfSlot * slot->per_second < link->per_second || rate > link->per_second;
    const bool link_is_full = link && std::max(own.sent, own.received) >= kFull * link->per_second;
    return slot_is_narrower && !link_is_full && rate >= kFullSlot * slot->per_second;
  }

  void inspect_slots() {
    limit([&](std::size_t rank) { return fills_slot(rank); },
          "the NIC's PCIe link was full, and is slower than its ports",
          "see LnkSta in `lspci -vv`; the NIC needs a wider or faster slot");
  }

  void inspect_delays() {
    limit([&](std::size_t rank) { return total(&Counters::ring_drops, rank) > 0; },
          "the port's receive ring overflowed",
          "the host, not the fabric, lost packets; give the shuffle more threads, each with a core "
          "of its own");
    limit(
        [&](std::size_t rank) {
          return total(&Counters::nap_ns, rank) / real(std::ssize(series_.rounds())) >
                 kNotableDelay * series_.mean();
        },
        "samples are too short for threads that sleep between polls",
        "give the agent a core for each thread and one more, or use larger sizes");
    limit(
        [&](std::size_t rank) {
          return total(&Counters::late_ns, rank) > kNotableDelay * total(&Counters::total_ns, rank);
        },
        "late starts make up over 10% of the bursts' time",
        "give the agent a core of its own, or use larger bursts");
  }

  const Plan& plan_;
  std::span<const WorkloadSeries> all_;
  const WorkloadPlan& workload_;
  const Series& alone_;
  const Series& series_;
  std::vector<GeneratorLimit> limits_;
};

}  // namespace

std::vector<GeneratorLimit> generator_limits(const Plan& plan,
                                             std::span<const WorkloadSeries> series,
                                             std::size_t workload, Condition condition) {
  return Inspector(plan, series, workload, condition).limits();
}

std::vector<CoreUse> cores_of(const Plan& plan, const WorkloadPlan& workload,
                              const WorkloadSeries& series) {
  std::vector<CoreUse> cores;
  for (std::size_t rank = 0; rank < workload.ranks.size(); ++rank) {
    const std::size_t first = cores.size();
    for (std::size_t thread = 0; thread < workload.threads; ++thread) {
      cores.push_back({rank_name(plan, workload.ranks[rank]), thread});
    }
    for (const auto& [condition, share] :
         {std::pair{&series.alone, &CoreUse::alone}, {&series.together, &CoreUse::together}}) {
      for (std::size_t index = first; const ThreadLoad& thread : condition->threads(rank)) {
        CoreUse& core = cores.at(index++);
        core.cpu = thread.cpu;
        core.*share = std::min(1.0, real(thread.busy.count()) / measured_nanos(plan, *condition));
      }
    }
  }
  return cores;
}

}  // namespace crosstalk::analysis
