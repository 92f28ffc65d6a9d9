// Finds packet loss and locates it by the best evidence available: a link's own error counters,
// then the ports that discard, and last the sequence gaps and NAKs that a ring's NICs count.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "analysis/fabric/ring_links.h"
#include "analysis/findings/blame.h"
#include "analysis/findings/detectors.h"
#include "core/model/collective_traffic.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

using enum CounterKind;

// TCP retransmits a little even without loss, because of tail loss probes and of timeouts behind a
// long queue. Retransmissions count only above both of these thresholds.
constexpr double kMinResentShare = 0.005;
constexpr double kMinResentBytes = 100'000;
// A ring's link is lossy if it has over this share of the worst link's loss events. Other links
// count a few too, because credits cross the bad link in the opposite direction.
constexpr double kLossyLinkShare = 0.25;
// With fewer loss events than this on the worst link, no link is named.
constexpr double kMinEventsToLocate = 4;
// One reordered packet causes a sequence gap and a NAK, although nothing was lost.
constexpr double kMinGapsAndNaks = 10;
// Some drivers also count stray frames of unknown protocols as dropped.
constexpr double kMinHostDrops = 10;

// Sums the counters over the phases in which `workload` ran, or over all phases if it is unset.
MaybeDelta sum_over_run(const AnalysisContext& context, std::span<const PortId> ports,
                        std::initializer_list<CounterKind> counter_kinds,
                        std::optional<std::uint32_t> workload, std::optional<int> priority = {}) {
  MaybeDelta total;
  for (const PhaseGroup& phase_group : context.observed.phase_groups) {
    if (!workload || std::ranges::count(phase_group.workloads, *workload) > 0) {
      total = sum(total, sum_over(phase_group.counter_totals, ports, counter_kinds, priority));
    }
  }
  return total;
}

// "3 sequence gaps (out_of_sequence)".
std::string count_text(const MaybeDelta& delta, std::string_view noun) {
  return fmt::format("{} ({})", count_of(static_cast<std::size_t>(total_of(delta)), noun),
                     delta.value_or(CounterDelta{}).name);
}

// A counter, and the noun for one of the events that it counts.
using NamedCounter = std::pair<CounterKind, std::string_view>;

// "3 sequence gaps (out_of_sequence) and 2 NAKs (packet_seq_err)". Empty if there were none.
std::string list_counts(const AnalysisContext& context, std::span<const PortId> ports,
                        std::initializer_list<NamedCounter> named_counters,
                        std::optional<std::uint32_t> workload) {
  std::vector<std::string> parts;
  for (const auto& [counter_kind, noun] : named_counters) {
    if (const MaybeDelta delta = sum_over_run(context, ports, {counter_kind}, workload);
        total_of(delta) > 0) {
      parts.push_back(count_text(delta, noun));
    }
  }
  return join(parts, " and ");
}

void find_bad_link(const AnalysisContext& context, const PortId& port, Diagnosis& diagnosis) {
  const std::string symptoms = list_counts(context, std::array{port},
                                           {{crc_errors, "CRC error"},
                                            {fec_uncorrectable, "uncorrectable FEC block"},
                                            {link_flaps, "link flap"}},
                                           {});
  if (!symptoms.empty()) {
    diagnosis.add({.code = FindingCode::loss,
                   .where = {context.cabling.name_of(port)},
                   .evidence = fmt::format("{} counted {}", port.text(), symptoms),
                   .advice = "the link itself is bad: clean or replace its cable and optics, and "
                             "check that both ends use the same FEC",
                   .weight = total_of(sum_over_run(context, std::array{port},
                                                   {crc_errors, fec_uncorrectable}, {}))});
  }
}

// Looks for lost packets of one workload.
class LossDetector {
 public:
  LossDetector(const AnalysisContext& context, std::uint32_t index, Diagnosis& diagnosis)
      : context_(context),
        index_(index),
        workload_(context.plan.workloads[index]),
        ports_(ports_on_path(context, index)),
        diagnosis_(diagnosis) {}

  void find_over_rdma() const {
    const std::string symptoms = list_counts(
        context_, ports_, {{gaps, "sequence gap"}, {naks, "NAK"}, {timeouts, "timeout"}}, index_);
    if (symptoms.empty() || report_host_drops("its NICs counted " + symptoms) ||
        report_discards("its NICs counted " + symptoms,
                        "RoCE needs a lossless priority: enable PFC for it along the whole path, "
                        "with headroom for each cable's length") ||
        has_bad_link()) {
      return;
    }
    note_missing_switch_counters();
    if (total_of(sum_over_run(context_, ports_, {gaps, naks}, index_)) < kMinGapsAndNaks &&
        total_of(sum_over_run(context_, ports_, {timeouts}, index_)) == 0) {
      diagnosis_.note_missing_evidence(fmt::format(
          "{}: its NICs counted {}, too few to distinguish loss from occasional reordering",
          workload_.name, symptoms));
      return;
    }
    const std::vector<PathTrial> links = lossy_links();
    diagnosis_.add({.code = FindingCode::loss,
                    .where = blame(links),
                    .evidence = fmt::format(
                        "{}: its NICs counted {}{}", workload_.name, symptoms,
                        links.empty() ? "" : ", most of them from " + list_failures(links)),
                    .advice = "packets are lost or reordered: look for CRC errors and discards on "
                              "that path, and check that RoCE's priority is lossless",
                    .workload = index_});
  }

  void find_over_tcp() const {
    const WorkloadSeries& series = context_.observed.series[index_];
    const auto total = [&](std::int64_t Counters::* counter) {
      return real(series.alone.total(counter) + series.together.total(counter));
    };
    const double share =
        total(&Counters::bytes_resent) / (network_share(workload_) * total(&Counters::bytes_sent));
    // Drops in a host's own receive ring are a limit of the generator, not loss in the fabric.
    if (total(&Counters::bytes_resent) < kMinResentBytes || share < kMinResentShare ||
        total(&Counters::ring_drops) > 0) {
      return;
    }
    const std::string symptom =
        fmt::format("TCP retransmitted {} of its bytes", format_share(share));
    if (report_host_drops(symptom) ||
        report_discards(symptom,
                        "drops are how a lossy class normally slows TCP; if they cost too much, "
                        "give the queue more buffer, or use ECN with congestion = \"dctcp\"") ||
        has_bad_link()) {
      return;
    }
    // Retransmissions do not prove loss, because a long queue or a pause also triggers them.
    diagnosis_.note_missing_evidence(
        fmt::format("{}: {}, but no counter shows a loss", workload_.name, symptom));
    note_missing_switch_counters();
  }

 private:
  bool has_bad_link() const {
    return total_of(sum_over_run(context_, ports_, {crc_errors, fec_uncorrectable, link_flaps},
                                 index_)) > 0;
  }

  // A packet that a host dropped had already crossed the fabric. Such drops explain the loss unless
  // the fabric's ports discarded more. Returns whether it added a finding.
  bool report_host_drops(std::string_view symptom) const {
    const std::optional<int> priority = context_.class_of(index_).priority;
    std::vector<std::string> where;
    MaybeDelta all_dropped;
    for (const Cable* cable : context_.cabling.cables_of(index_)) {
      MaybeDelta host_dropped;
      for (const PhaseGroup& phase_group : context_.observed.phase_groups) {
        if (std::ranges::count(phase_group.workloads, index_) > 0) {
          host_dropped = sum(host_dropped, drops_in_host(phase_group.counter_totals, cable->nic,
                                                         workload_.uses_rdma(), priority));
        }
      }
      if (total_of(host_dropped) > 0) {
        where.push_back(cable->name);
        all_dropped = sum(all_dropped, host_dropped);
      }
    }
    const double in_fabric =
        total_of(sum_over_run(context_, ports_, {discards_in, discards_out}, index_, priority));
    if (total_of(all_dropped) < kMinHostDrops || total_of(all_dropped) < in_fabric) {
      return false;
    }
    diagnosis_.add(
        {.code = FindingCode::generator_limited,
         .where = std::move(where),
         .evidence = fmt::format("{}: {}, and its hosts dropped {} that had reached them",
                                 workload_.name, symptom, count_text(all_dropped, "packet")),
         .advice = "the hosts, not the fabric, lost these packets; enlarge the receive rings with "
                   "`ethtool -G`, spread the interrupts over more cores, and check the PCIe links",
         .workload = index_});
    return true;
  }

  // Names the ports that discarded packets in this workload's priority. Returns whether any did.
  bool report_discards(std::string_view symptom, std::string advice) const {
    std::set<std::string> where;
    std::optional<std::pair<PortId, MaybeDelta>> worst;
    for (const PortId& port : ports_) {
      const MaybeDelta dropped =
          sum_over_run(context_, std::array{port}, {discards_in, discards_out}, index_,
                       context_.class_of(index_).priority);
      if (total_of(dropped) > 0) {
        where.insert(context_.cabling.name_of(port));
        worst = !worst || total_of(dropped) > total_of(worst->second) ? std::pair{port, dropped}
                                                                      : worst;
      }
    }
    if (worst) {
      diagnosis_.add(
          {.code = FindingCode::loss,
           .where = {where.begin(), where.end()},
           .evidence = fmt::format("{}: {}, and {} dropped {}{}", workload_.name, symptom,
                                   worst->first.text(), count_text(worst->second, "packet"),
                                   where.size() > 1 ? ", the most of any port" : ""),
           .advice = std::move(advice),
           .workload = index_});
    }
    return worst.has_value();
  }

  // A ring's link lost packets if its receiver counted sequence gaps and its sender counted NAKs.
  std::vector<PathTrial> lossy_links() const {
    if (!sends_only_to_next(workload_) ||
        (workload_.rails > workload_.rotated_nics() && !workload_.has_ring_per_rail())) {
      return {};
    }
    std::vector<PathTrial> links;
    std::vector<double> events;
    for (std::uint32_t rank = 0; rank < workload_.ranks.size(); ++rank) {
      const RingLink link = ring_link_of(workload_, rank);
      const Cable& from = context_.cabling.cable_of(index_, link.from);
      const Cable& to = context_.cabling.cable_of(index_, link.to);
      links.push_back({from.name, to.name});
      events.push_back(
          std::min(total_of(sum_over_run(context_, std::array{from.nic}, {naks}, index_)),
                   total_of(sum_over_run(context_, std::array{to.nic}, {gaps}, index_))));
    }
    const double maximum = std::ranges::max(events);
    for (std::size_t rank = 0; rank < links.size(); ++rank) {
      links[rank].failed = events[rank] > kLossyLinkShare * maximum;
    }
    return maximum >= kMinEventsToLocate ? links : std::vector<PathTrial>{};
  }

  void note_missing_switch_counters() const {
    if (context_.cabling.switch_ports().empty()) {
      diagnosis_.note_missing_evidence(
          "To see where packets are lost, add a [[switch]] that gives each port's crc_errors and "
          "discards_out");
    }
  }

  const AnalysisContext& context_;
  std::uint32_t index_;
  const WorkloadPlan& workload_;
  std::vector<PortId> ports_;
  Diagnosis& diagnosis_;
};

}  // namespace

void find_loss(const AnalysisContext& context, Diagnosis& diagnosis) {
  std::set<PortId> ports;
  for (const std::uint32_t workload : all_workloads(context.plan)) {
    std::ranges::copy(ports_on_path(context, workload), std::inserter(ports, ports.end()));
  }
  // If no switch port is matched to a host, any of them may be on the workloads' paths.
  if (std::ranges::none_of(context.cabling.cables(),
                           [](const Cable& cable) { return cable.switch_port.has_value(); })) {
    ports.insert(context.cabling.switch_ports().begin(), context.cabling.switch_ports().end());
  }
  for (const PortId& port : ports) {
    find_bad_link(context, port, diagnosis);
  }
  for (const std::uint32_t workload : all_workloads(context.plan)) {
    const LossDetector detector(context, workload, diagnosis);
    if (context.plan.workloads[workload].uses_rdma()) {
      detector.find_over_rdma();
    } else {
      detector.find_over_tcp();
    }
  }
}

}  // namespace crosstalk::analysis
