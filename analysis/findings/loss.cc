#include <fmt/core.h>

#include "analysis/findings/blame.h"
#include "analysis/findings/causes.h"
#include "core/model/volumes.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

using enum CounterKind;

// TCP repeats a little even without loss: tail probes, and timers that a long queue outlasts.
constexpr double kNotableResent = 0.005;
constexpr double kMinResentBytes = 100'000;
// Credits cross a ring's links backwards, and are lost too, though far more seldom than data.
constexpr double kAsLossy = 0.25;
constexpr double kMinToPlace = 4;
// One packet that overtakes another makes a gap and a NAK, with nothing lost.
constexpr double kMinGapsAndNaks = 10;
// Some drivers also count stray frames of unknown protocols as dropped.
constexpr double kMinHostDrops = 10;

// Over the situations in which `workload` ran; without one, over all.
MaybeDelta through_run(const AnalysisContext& context, std::span<const PortId> ports,
                       std::initializer_list<CounterKind> counter_kinds,
                       std::optional<std::uint32_t> workload, std::optional<int> priority = {}) {
  MaybeDelta all;
  for (const PhaseGroup& phase_group : context.seen.phase_groups) {
    if (!workload || std::ranges::count(phase_group.workloads, *workload) > 0) {
      all = sum(all, sum_over(phase_group.counter_totals, ports, counter_kinds, priority));
    }
  }
  return all;
}

std::string counted(const MaybeDelta& delta, std::string_view noun) {
  return fmt::format("{} ({})", count_of(static_cast<std::size_t>(total_of(delta)), noun),
                     delta.value_or(CounterDelta{}).name);
}

using Sign = std::pair<CounterKind, std::string_view>;

// "3 gaps (out_of_sequence) and 2 NAKs (packet_seq_err)". Empty if there were none.
std::string list_signs(const AnalysisContext& context, std::span<const PortId> ports,
                       std::initializer_list<Sign> signs, std::optional<std::uint32_t> workload) {
  std::vector<std::string> parts;
  for (const auto& [counter_kind, noun] : signs) {
    if (const MaybeDelta delta = through_run(context, ports, {counter_kind}, workload);
        total_of(delta) > 0) {
      parts.push_back(counted(delta, noun));
    }
  }
  return join(parts, " and ");
}

void find_bad_link(const AnalysisContext& context, const PortId& port, Diagnosis& diagnosis) {
  const std::string signs = list_signs(context, std::array{port},
                                       {{crc_errors, "damaged frame"},
                                        {fec_uncorrectable, "uncorrectable FEC block"},
                                        {link_flaps, "link flap"}},
                                       {});
  if (!signs.empty()) {
    diagnosis.add(
        {FindingCode::loss,
         {context.cabling.name_of(port)},
         fmt::format("{} counted {}", port.text(), signs),
         "the link itself is bad: clean or replace its cable and optics, and check that "
         "both ends use the same FEC",
         total_of(through_run(context, std::array{port}, {crc_errors, fec_uncorrectable}, {}))});
  }
}

// What the fabric did to one workload's packets.
class LossFinder {
 public:
  LossFinder(const AnalysisContext& context, std::uint32_t index, Diagnosis& diagnosis)
      : context_(context),
        index_(index),
        workload_(context.plan.workloads[index]),
        ports_(ports_near(context, index)),
        diagnosis_(diagnosis) {}

  void find_over_rdma() const {
    const std::string signs =
        list_signs(context_, ports_, {{gaps, "gap"}, {naks, "NAK"}, {timeouts, "timeout"}}, index_);
    if (signs.empty() || report_host_drops("its NICs counted " + signs) ||
        report_discards("its NICs counted " + signs,
                        "RoCE needs a lossless priority: turn PFC on for it along the whole path, "
                        "with headroom for each cable's length") ||
        has_bad_link()) {
      return;
    }
    lack_counters();
    if (total_of(through_run(context_, ports_, {gaps, naks}, index_)) < kMinGapsAndNaks &&
        total_of(through_run(context_, ports_, {timeouts}, index_)) == 0) {
      diagnosis_.lack(
          fmt::format("{}: its NICs counted {}, too few to tell loss from a stray reordering",
                      workload_.name, signs));
      return;
    }
    const std::vector<Trial> links = lossy_links();
    diagnosis_.add(
        {FindingCode::loss, blame(links),
         fmt::format("{}: its NICs counted {}{}", workload_.name, signs,
                     links.empty() ? "" : ", most of them from " + list_failures(links)),
         "packets are lost or reordered: look for CRC errors and discards on that path, and "
         "check that RoCE's priority is lossless",
         0, index_});
  }

  void find_over_tcp() const {
    const WorkloadSeries& series = context_.seen.series[index_];
    const auto total = [&](std::int64_t Counters::* counter) {
      return real(series.alone.total(counter) + series.together.total(counter));
    };
    const double share = total(&Counters::bytes_resent) / total(&Counters::bytes_sent);
    // What a host's own ring dropped is the generator's fault.
    if (total(&Counters::bytes_resent) < kMinResentBytes || share < kNotableResent ||
        total(&Counters::ring_drops) > 0) {
      return;
    }
    const std::string sign = fmt::format("TCP sent {} of its bytes again", format_share(share));
    if (report_host_drops(sign) ||
        report_discards(
            sign,
            "that is how a lossy class slows TCP; if it costs too much, give the queue more "
            "buffer, or use ECN with congestion = \"dctcp\"") ||
        has_bad_link()) {
      return;
    }
    // Repeats alone prove no loss: a long queue or pause also sets them off.
    diagnosis_.lack(fmt::format("{}: {}, but no counter shows a loss", workload_.name, sign));
    lack_counters();
  }

 private:
  bool has_bad_link() const {
    return total_of(through_run(context_, ports_, {crc_errors, fec_uncorrectable, link_flaps},
                                index_)) > 0;
  }

  // Packets that a host dropped had crossed the fabric. True if they explain the loss, which they
  // do unless the fabric's ports discarded more.
  bool report_host_drops(std::string_view sign) const {
    const std::optional<int> priority = context_.class_of(index_).priority;
    std::vector<std::string> where;
    MaybeDelta all;
    for (const Cable* cable : context_.cabling.cables_of(index_)) {
      MaybeDelta own;
      for (const PhaseGroup& phase_group : context_.seen.phase_groups) {
        if (std::ranges::count(phase_group.workloads, index_) > 0) {
          own = sum(own, drops_in_host(phase_group.counter_totals, cable->nic,
                                       workload_.uses_rdma(), priority));
        }
      }
      if (total_of(own) > 0) {
        where.push_back(cable->name);
        all = sum(all, own);
      }
    }
    const double in_fabric =
        total_of(through_run(context_, ports_, {discards_in, discards_out}, index_, priority));
    if (total_of(all) < kMinHostDrops || total_of(all) < in_fabric) {
      return false;
    }
    diagnosis_.add({FindingCode::generator_limited, std::move(where),
                    fmt::format("{}: {}, and its hosts dropped {} that had reached them",
                                workload_.name, sign, counted(all, "packet")),
                    "the hosts, not the fabric, lost these packets; enlarge the receive rings with "
                    "`ethtool -G`, spread the interrupts over more cores, and check the PCIe links",
                    0, index_});
    return true;
  }

  bool report_discards(std::string_view sign, std::string advice) const {
    std::set<std::string> where;
    std::optional<std::pair<PortId, MaybeDelta>> worst;
    for (const PortId& port : ports_) {
      const MaybeDelta dropped =
          through_run(context_, std::array{port}, {discards_in, discards_out}, index_,
                      context_.class_of(index_).priority);
      if (total_of(dropped) > 0) {
        where.insert(context_.cabling.name_of(port));
        worst = !worst || total_of(dropped) > total_of(worst->second) ? std::pair{port, dropped}
                                                                      : worst;
      }
    }
    if (worst) {
      diagnosis_.add({FindingCode::loss,
                      {where.begin(), where.end()},
                      fmt::format("{}: {}, and {} dropped {}{}", workload_.name, sign,
                                  worst->first.text(), counted(worst->second, "packet"),
                                  where.size() > 1 ? ", the most of any port" : ""),
                      std::move(advice),
                      0,
                      index_});
    }
    return worst.has_value();
  }

  // A link lost packets if its receiver saw gaps and its sender was told of them.
  std::vector<Trial> lossy_links() const {
    if (!sends_only_to_next(workload_) || (workload_.rails > 1 && !workload_.has_ring_per_rail())) {
      return {};
    }
    std::vector<Trial> links;
    std::vector<double> events;
    for (std::uint32_t rank = 0; rank < workload_.ranks.size(); ++rank) {
      const Cable& from = context_.cabling.cable_of(index_, rank);
      const Cable& to = context_.cabling.cable_of(index_, workload_.next_rank(rank));
      links.push_back({from.name, to.name});
      events.push_back(
          std::min(total_of(through_run(context_, std::array{from.nic}, {naks}, index_)),
                   total_of(through_run(context_, std::array{to.nic}, {gaps}, index_))));
    }
    const double maximum = std::ranges::max(events);
    for (std::size_t rank = 0; rank < links.size(); ++rank) {
      links[rank].failed = events[rank] > kAsLossy * maximum;
    }
    return maximum >= kMinToPlace ? links : std::vector<Trial>{};
  }

  void lack_counters() const {
    if (context_.cabling.switch_ports().empty()) {
      diagnosis_.lack(
          "Each switch port's crc_errors and discards_out, from a [[switch]], would show where "
          "packets are lost");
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
    std::ranges::copy(ports_near(context, workload), std::inserter(ports, ports.end()));
  }
  // Until a switch's ports are matched to hosts, any of them may be on the way.
  if (std::ranges::none_of(context.cabling.cables(),
                           [](const Cable& cable) { return cable.switch_port.has_value(); })) {
    ports.insert(context.cabling.switch_ports().begin(), context.cabling.switch_ports().end());
  }
  for (const PortId& port : ports) {
    find_bad_link(context, port, diagnosis);
  }
  for (const std::uint32_t workload : all_workloads(context.plan)) {
    const LossFinder finder(context, workload, diagnosis);
    if (context.plan.workloads[workload].uses_rdma()) {
      finder.find_over_rdma();
    } else {
      finder.find_over_tcp();
    }
  }
}

}  // namespace crosstalk::analysis
