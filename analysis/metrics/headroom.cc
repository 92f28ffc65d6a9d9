#include "analysis/metrics/headroom.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "analysis/fabric/traffic.h"
#include "core/model/ceiling.h"
#include "core/model/pcie.h"

namespace crosstalk::analysis {
namespace {

// A workload that reaches this share of its ceiling or its requested rate was not limited by its
// hosts.
constexpr double kUnlimitedShare = 0.95;
// A burst that averages this share of the ceiling, including its start and its confirmation, filled
// the link.
constexpr double kFullBurst = 0.8;
// A shared link is full at this share, since the workloads' acknowledgements also use it.
constexpr double kFullTogether = 0.9;
// The generator's own delay matters once it is this share of a sample's mean time.
constexpr double kNotableDelay = 0.1;
// Summing, or waiting for a core, matters once it takes this share of the measured time.
constexpr double kNotableSumming = 0.25;
constexpr double kNotableWaiting = 0.25;

// A host, and the slot of one of its PCIe links.
using Slot = std::pair<std::uint32_t, std::string>;

std::vector<PcieLink> pcie_links_of(const Rank& rank) {
  return rank.port ? crosstalk::pcie_links_of(*rank.port) : std::vector<PcieLink>{};
}

class LimitFinder {
 public:
  LimitFinder(const AnalysisContext& context, std::size_t index, SeriesSelector condition)
      : plan_(context.plan),
        workload_(plan_.workloads[index]),
        alone_(context.observed.series[index].alone),
        series_(context.observed.series[index].*condition),
        measured_(real(series_.measured(plan_).count())),
        traffic_(traffic_of(workload_, series_)),
        full_alone_(is_full(alone_)) {
    // Workloads that run together may share a link or a PCIe slot.
    std::map<const Cable*, Traffic> links;
    for (const std::uint32_t each : context.phase_group(index, condition).workloads) {
      const WorkloadPlan& workload = plan_.workloads[each];
      const Series& series = context.observed.series[each].*condition;
      const auto traffic = traffic_of(workload, series);
      const auto shares = link_shares_of(workload, series);
      for (std::size_t rank = 0; rank < workload.ranks.size(); ++rank) {
        for (const PcieLink& link : pcie_links_of(workload.ranks[rank])) {
          slots_[{workload.ranks[rank].host, link.slot}] += traffic[rank];
        }
        links[&context.cabling.cable_of(each, rank)] += shares[rank];
      }
    }
    shares_full_link_ =
        &series_ != &alone_ &&
        std::ranges::any_of(context.cabling.cables_of(index), [&](const Cable* cable) {
          return links[cable].maximum() >= kFullTogether;
        });
  }

  std::vector<GeneratorLimit> limits() {
    if (series_.count() == 0) {
      return {};
    }
    if (!is_full(series_) && !shares_full_link_) {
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
    double requested = 0;
    const ShuffleSpec* shuffle = workload_.shuffle();
    for (std::size_t rank = 0; const Traffic& traffic : traffic_of(workload_, series)) {
      rate += traffic.received;
      requested += workload_.ranks[rank++].sends && shuffle != nullptr && shuffle->rate
                       ? shuffle->rate->per_second
                       : 0;
    }
    return share_of_ceiling(workload_, series) >= kUnlimitedShare ||
           (requested > 0 && rate >= kUnlimitedShare * requested);
  }

  // Records a limit if `applies` is true for any rank.
  void add_limit(const std::function<bool(std::size_t)>& applies, std::string evidence,
                 std::string advice, std::string setting = "",
                 GeneratorLimit::Kind kind = GeneratorLimit::Kind::resource) {
    if (auto where = rank_names_where(plan_, workload_, applies); !where.empty()) {
      limits_.push_back(
          {kind, std::move(where), std::move(evidence), std::move(advice), std::move(setting)});
    }
  }

  // Returns the time in which the workload had data to send. A core that is busy throughout every
  // burst limits the bursts' rate, however long it idles between them.
  double active_time() const {
    const ShuffleSpec* spec = workload_.shuffle();
    const bool bursts_are_aligned = spec != nullptr && spec->every && !spec->random_arrivals &&
                                    !spec->stragglers && !spec->peak_profile && !spec->ingest &&
                                    !spec->rate;
    if (!bursts_are_aligned || !workload_.ceiling) {
      return measured_;
    }
    const double at_ceiling =
        1e9 * seconds_for(spec->burst * sender_count(workload_), *workload_.ceiling);
    if (at_ceiling >= kFullBurst * series_.mean()) {
      return measured_;
    }
    double longest = 0;
    for (std::size_t rank = 0; rank < workload_.ranks.size(); ++rank) {
      longest = std::max(longest, total(&Counters::total_ns, rank));
    }
    return std::min(longest, measured_);
  }

  void inspect_cores() {
    const bool dpdk = workload_.uses_dpdk();
    const auto any_thread = [this](Nanos ThreadLoad::* time, double minimum) {
      return [this, time, minimum](std::size_t rank) {
        return std::ranges::any_of(series_.threads(rank), [&](const ThreadLoad& thread) {
          return real((thread.*time).count()) > minimum;
        });
      };
    };
    add_limit(any_thread(&ThreadLoad::run_queue_wait, kNotableWaiting * measured_),
              "a data-plane thread spent over 25% of the time waiting for a core",
              "start the agent with --cores that nothing else uses, or run fewer threads");
    const double active = active_time();
    const std::string threads = fmt::format(
        "{}.threads={}", dpdk ? kind_name(workload_) : workload_.name, 2 * workload_.threads);
    add_limit(
        any_thread(&ThreadLoad::busy, kSaturatedCore * active),
        active < measured_ ? "a data-plane core was over 90% busy during the bursts"
                           : "a data-plane core was over 90% busy",
        fmt::format("the core, not the fabric, limited the rate; give the agent more cores and run "
                    "with `--set {}`, or use a larger MTU",
                    threads),
        threads);
  }

  void inspect_memory() {
    const std::string verify = workload_.name + ".reduce=verify";
    add_limit(
        [&](std::size_t rank) {
          return total(&Counters::sum_ns, rank) > kNotableSumming * measured_;
        },
        "a core spent over 25% of the time summing through memory",
        fmt::format("run with `--set {}`, or with more threads", verify), verify);
    // No counter shows a saturated link between sockets, so remote memory is blamed only if the
    // workload does not fill its port alone.
    add_limit(
        [&](std::size_t rank) {
          return !full_alone_ && workload_.probe() == nullptr &&
                 std::ranges::any_of(series_.threads(rank), &ThreadLoad::remote);
        },
        "a thread and its memory were on another NUMA node than the NIC",
        "start the agent with --cores on the NIC's node; `lstopo` shows which they are");
  }

  bool fills_pcie_link(std::size_t index, const PcieLink& pcie) const {
    const Rank& rank = workload_.ranks[index];
    const Port port = rank.port.value_or(Port{});
    const BitRate slot = pcie.rate;
    const auto link = link_payload_rate(port, rank.transport_kind, port.mtu);
    const double rate = slots_.at({rank.host, pcie.slot}).maximum();
    // A rate above one link's must come from several ports, which together may exceed a PCIe link
    // that is wide enough for one.
    const bool slot_is_narrower = !link ||
                                  kMaxPciePayloadShare * slot.per_second < link->per_second ||
                                  rate > link->per_second;
    const bool link_is_full =
        link && traffic_[index].maximum() >= kUnlimitedShare * link->per_second;
    return slot_is_narrower && !link_is_full && rate >= kMinPciePayloadShare * slot.per_second;
  }

  void inspect_slots() {
    const auto fills = [this](bool above_the_card) {
      return [this, above_the_card](std::size_t index) {
        const Rank& rank = workload_.ranks[index];
        return std::ranges::any_of(pcie_links_of(rank), [&](const PcieLink& link) {
          return (link.slot != pcie_slot_of(rank.port.value_or(Port{}).pci_address)) ==
                     above_the_card &&
                 fills_pcie_link(index, link);
        });
      };
    };
    add_limit(fills(false), "the NIC's PCIe link was full, and is slower than its ports",
              "see LnkSta in `lspci -vv`; the NIC needs a wider or faster slot");
    add_limit(fills(true),
              "the uplink of a PCIe switch was full, and is slower than the NICs beneath it",
              "crosstalk's buffers are in host memory, so all traffic crosses that uplink; see "
              "`lspci -tv`, and load only one NIC of each PCIe switch at a time");
  }

  void inspect_delays() {
    // An overloaded shuffle's times grow with its backlog, and would hide any delay.
    const double in_flight = time_in_flight(workload_, series_);
    const double notable =
        series_.overloaded() ? kNotableDelay * in_flight / series_.mean() : kNotableDelay;
    add_limit(
        [&](std::size_t rank) { return total(&Counters::ring_drops, rank) > 0; },
        "the port's receive ring overflowed",
        "the host, not the fabric, lost packets; give the shuffle more threads, each with a core "
        "of its own");
    add_limit(
        [&](std::size_t rank) {
          return total(&Counters::nap_ns, rank) / real(std::ssize(series_.rounds())) >
                 kNotableDelay * in_flight;
        },
        "samples are too short for threads that sleep between polls",
        "give the agent a core for each thread and one more, or use larger sizes", "",
        GeneratorLimit::Kind::sleep);
    add_limit(
        [&](std::size_t rank) {
          return total(&Counters::late_ns, rank) > notable * total(&Counters::total_ns, rank);
        },
        "late starts make up over 10% of the bursts' time",
        "give the agent a core of its own, or use larger bursts", "",
        GeneratorLimit::Kind::late_start);
  }

  const Plan& plan_;
  const WorkloadPlan& workload_;
  const Series& alone_;
  const Series& series_;
  double measured_;  // In nanoseconds.
  std::vector<Traffic> traffic_;
  bool full_alone_;
  bool shares_full_link_ = false;
  std::map<Slot, Traffic> slots_;
  std::vector<GeneratorLimit> limits_;
};

}  // namespace

std::vector<GeneratorLimit> generator_limits(const AnalysisContext& context, std::size_t workload,
                                             SeriesSelector condition) {
  return LimitFinder(context, workload, condition).limits();
}

const GeneratorLimit* find_limit(std::span<const GeneratorLimit> limits,
                                 GeneratorLimit::Kind kind) {
  const auto found = std::ranges::find(limits, kind, &GeneratorLimit::kind);
  return found == limits.end() ? nullptr : &*found;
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
        core.*share =
            std::min(1.0, to_seconds(thread.busy) / to_seconds(condition->measured(plan)));
        core.waiting = std::max(core.waiting, to_seconds(thread.run_queue_wait) /
                                                  to_seconds(condition->measured(plan)));
      }
    }
  }
  return cores;
}

}  // namespace crosstalk::analysis
