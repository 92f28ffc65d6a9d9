#include "analysis/metrics/counter_metrics.h"

#include <fmt/core.h>

#include <cmath>
#include <functional>

#include "core/model/collective_traffic.h"

namespace crosstalk::analysis {
namespace {

using enum CounterKind;
using Kind = Metric::Kind;

// A link that sends fewer bytes than this carries only the switches' own protocols.
constexpr double kIdleLinkBytes = 100'000;

class CounterMetrics {
 public:
  CounterMetrics(const AnalysisContext& context, std::size_t workload, SeriesSelector condition)
      : context_(context),
        workload_(context.plan.workloads[workload]),
        series_(context.observed.series[workload].*condition),
        counter_totals_(context.phase_group(workload, condition).counter_totals),
        cables_(context.cabling.cables_of(workload)),
        uplinks_(context.cabling.uplinks().begin(), context.cabling.uplinks().end()),
        priority_(context.class_of(workload).priority) {}

  void add_to(const MetricWriter& writer) const {
    writer.add("counters.paused_share", bounded_if_priority_unknown(worst_share(paused_ns)));
    writer.add("counters.pausing_share", bounded_if_priority_unknown(worst_share(pausing_ns)));
    writer.add("counters.pauses_received", pause_frames(pauses_received, paused));
    writer.add("counters.pauses_sent", pause_frames(pauses_sent, pausing));
    writer.add("counters.ecn_marks", marks());
    writer.add("counters.discards",
               bounded_if_priority_unknown(count_on_links({discards_in, discards_out}, priority_)));
    writer.add("counters.link_errors", count_on_links({crc_errors, fec_uncorrectable}, {}));
    writer.add("counters.host_drops", host_drops_metric());
    writer.add("counters.link_flaps",
               count_over_cables([&](const Cable& cable) { return flaps(cable); }));
    if (workload_.uses_rdma()) {
      writer.add("counters.cnps", count_on_hosts(cnps_handled, {}));
      writer.add("counters.retries",
                 count_over_cables([&](const Cable& cable) { return retransmissions(cable); }));
    } else {
      const double sent = network_share(workload_) * real(series_.total(&Counters::bytes_sent));
      writer.add("counters.resent_share",
                 sent > 0 ? Metric{real(series_.total(&Counters::bytes_resent)) / sent}
                          : absent("nothing was sent"));
    }
  }

 private:
  using CableCounter = std::function<MaybeDelta(const Cable&)>;

  // Combines a counter over the workload's cables. The result is a lower bound if some lack it.
  MaybeDelta over_cables(const CableCounter& read, decltype(sum)* combine) const {
    MaybeDelta all;
    bool some_lack_it = false;
    for (const Cable* cable : cables_) {
      const MaybeDelta own = read(*cable);
      some_lack_it |= !own;
      all = combine(all, own);
    }
    if (all) {
      all->lower_bound |= some_lack_it;
    }
    return all;
  }

  std::string why_absent() const {
    for (const auto& [port, reason] : counter_totals_.doubts()) {
      if (std::ranges::count(cables_, context_.cabling.cable_at(port)) > 0) {
        return fmt::format("the counters of {} were left out: {}", port.text(), reason);
      }
    }
    return context_.plan.switches.empty()
               ? "its NICs have no such counter, and no [[switch]] is named"
               : "neither its NICs nor their switch ports gave such a counter";
  }

  std::string why_bounded() const {
    for (const auto& [port, gap] : counter_totals_.gaps()) {
      if (context_.cabling.uplinks().contains(port) ||
          std::ranges::count(cables_, context_.cabling.cable_at(port)) > 0) {
        return fmt::format("the counters of {} {}", port.text(), text_of(gap));
      }
    }
    return counter_totals_.silent_switches().empty()
               ? "a counter was missing on some port or in some phase"
               : fmt::format("the switch {} gave no counters",
                             *counter_totals_.silent_switches().begin());
  }

  Metric metric_of(const MaybeDelta& delta, Kind kind) const {
    if (!delta) {
      return {.kind = kind, .reason = why_absent()};
    }
    Metric metric{kind == Kind::count ? std::round(delta->total) : delta->share(), kind};
    if (delta->lower_bound) {
      metric.bound = Metric::Bound::at_least;
      metric.reason = why_bounded();
    }
    return metric;
  }

  // If the workload's priority is unknown, the count may include other priorities, so it is only an
  // upper bound.
  Metric bounded_if_priority_unknown(Metric metric) const {
    if (priority_ || metric.value.value_or(0) == 0 || !counter_totals_.counts_by_priority()) {
      return metric;
    }
    return {metric.bound == Metric::Bound::exact ? metric.value : std::nullopt,
            metric.kind,
            Metric::Bound::at_most,
            {},
            "the count may include other priorities, because the workload's `priority` is not set"};
  }

  Metric count_over_cables(const CableCounter& read) const {
    return metric_of(over_cables(read, sum), Kind::count);
  }

  Metric worst_share(CounterKind counter_kind) const {
    return metric_of(over_cables(
                         [&](const Cable& cable) {
                           return counter_at_cable(counter_totals_, cable, counter_kind, priority_);
                         },
                         greater),
                     Kind::real);
  }

  Metric count_on_hosts(CounterKind counter_kind, std::optional<int> priority) const {
    return count_over_cables([&](const Cable& cable) {
      return counter_at_cable(counter_totals_, cable, counter_kind, priority);
    });
  }

  // A port that counts the PFC frames of all priorities together gives only an upper bound.
  Metric pause_frames(CounterKind counter_kind, decltype(paused)* read) const {
    const Metric all = count_over_cables(
        [&](const Cable& cable) { return read(counter_totals_, cable, priority_).frames; });
    if (all.value.value_or(0) == count_on_hosts(counter_kind, priority_).value.value_or(0)) {
      return bounded_if_priority_unknown(all);
    }
    return {all.bound == Metric::Bound::exact ? all.value : std::nullopt,
            all.kind,
            Metric::Bound::at_most,
            {},
            "the switch counts the PFC frames of all priorities together"};
  }

  // The counters of a switch without load never change, so they are left out as stale. That is
  // harmless if its neighbours sent it nothing.
  bool is_idle(const std::string& device) const {
    const std::string key = device_key(device);
    bool was_seen = false;
    for (const PortId& port : uplinks_) {
      if (context_.cabling.far_end_of(port) == key) {
        const MaybeDelta sent = counter_totals_.at(port, bytes_sent);
        was_seen |= sent.has_value();
        if (total_of(sent) > kIdleLinkBytes) {
          return false;
        }
      }
    }
    return was_seen;
  }

  // Whether a port on the workload's path should have provided these counters, but did not.
  bool is_missing_on_some_port(std::initializer_list<CounterKind> counter_kinds,
                               std::optional<int> priority) const {
    const auto lacks = [&](const PortId& port) {
      return (port.on_switch && !counter_totals_.ports().contains(port)) ||
             std::ranges::any_of(counter_kinds, [&](CounterKind counter_kind) {
               return counter_totals_.is_left_out(port, counter_kind, priority);
             });
    };
    const auto cable_lacks = [&](const Cable* cable) {
      return lacks(cable->nic) ||
             (cable->switch_port ? lacks(*cable->switch_port) : !context_.plan.switches.empty());
    };
    std::set<std::string> lacking;
    for (const PortId& port : uplinks_) {
      if (lacks(port)) {
        lacking.insert(port.device);
      }
    }
    return !counter_totals_.silent_switches().empty() ||
           std::ranges::any_of(cables_, cable_lacks) ||
           !std::ranges::all_of(lacking, [&](const std::string& name) { return is_idle(name); });
  }

  // A switch port with an unknown peer may be a link between switches on the workload's path.
  std::optional<PortId> unplaced_port_that_counted(std::initializer_list<CounterKind> counter_kinds,
                                                   std::optional<int> priority) const {
    for (const PortId& port : context_.cabling.switch_ports()) {
      if (!context_.cabling.has_known_peer(port) &&
          total_of(sum_over(counter_totals_, std::array{port}, counter_kinds, priority)) > 0) {
        return port;
      }
    }
    return std::nullopt;
  }

  // Adds the counts of the links between switches to those of the workload's own cables.
  MaybeDelta with_uplinks(const MaybeDelta& on_cables,
                          std::initializer_list<CounterKind> counter_kinds,
                          std::optional<int> priority) const {
    MaybeDelta all =
        on_cables ? sum(on_cables, sum_over(counter_totals_, uplinks_, counter_kinds, priority))
                  : on_cables;
    if (all) {
      all->lower_bound |= is_missing_on_some_port(counter_kinds, priority);
    }
    return all;
  }

  MaybeDelta delta_on_links(std::initializer_list<CounterKind> counter_kinds,
                            std::optional<int> priority) const {
    const MaybeDelta on_cables = over_cables(
        [&](const Cable& cable) {
          return at_both_ends(counter_totals_, cable, counter_kinds, priority);
        },
        sum);
    return with_uplinks(on_cables, counter_kinds, priority);
  }

  // The DPDK engine counts the drops in its own receive rings, and the larger count is used.
  Metric host_drops_metric() const {
    MaybeDelta dropped = over_cables(
        [&](const Cable& cable) {
          return drops_in_host(counter_totals_, cable.nic, workload_.uses_rdma(), priority_);
        },
        sum);
    if (const double own = real(series_.total(&Counters::ring_drops)); own > total_of(dropped)) {
      dropped = CounterDelta{.total = own};
    }
    return dropped || !counter_totals_.doubts().empty()
               ? metric_of(dropped, Kind::count)
               : Metric{.kind = Kind::count, .reason = "its NICs have no such counter"};
  }

  Metric count_on_links(std::initializer_list<CounterKind> counter_kinds,
                        std::optional<int> priority) const {
    Metric metric = metric_of(delta_on_links(counter_kinds, priority), Kind::count);
    if (const auto port = unplaced_port_that_counted(counter_kinds, priority);
        port && metric.value && metric.bound == Metric::Bound::exact) {
      metric.bound = Metric::Bound::at_least;
      metric.reason =
          fmt::format("{} counted some too, and what it is cabled to is unknown", port->text());
    }
    return metric;
  }

  // A receiving NIC sees the marks of every switch, but counts only RoCE's.
  Metric marks() const {
    const MaybeDelta received = over_cables(
        [&](const Cable& cable) {
          return workload_.uses_rdma() ? counter_totals_.at(cable.nic, ecn_received) : std::nullopt;
        },
        sum);
    const MaybeDelta marked_by_switches = over_cables(
        [&](const Cable& cable) {
          return counter_totals_.at(cable.switch_port.value_or(PortId{}), ecn_marked, priority_);
        },
        sum);
    if (received || !marked_by_switches) {
      return metric_of(received, Kind::count);
    }
    return bounded_if_priority_unknown(
        metric_of(with_uplinks(marked_by_switches, {ecn_marked}, priority_), Kind::count));
  }

  MaybeDelta flaps(const Cable& cable) const {
    return greater(counter_totals_.at(cable.nic, link_flaps),
                   counter_totals_.at(cable.switch_port.value_or(PortId{}), link_flaps));
  }

  // Some drivers count retransmissions, and others only their causes.
  MaybeDelta retransmissions(const Cable& cable) const {
    return greater(counter_totals_.at(cable.nic, retries),
                   sum_over(counter_totals_, std::array{cable.nic}, {naks, timeouts}));
  }

  const AnalysisContext& context_;
  const WorkloadPlan& workload_;
  const Series& series_;
  const CounterTotals& counter_totals_;
  std::vector<const Cable*> cables_;
  std::vector<PortId> uplinks_;
  std::optional<int> priority_;
};

}  // namespace

void add_counter_metrics(const AnalysisContext& context, std::size_t workload,
                         SeriesSelector condition, const MetricWriter& writer) {
  CounterMetrics(context, workload, condition).add_to(writer);
}

}  // namespace crosstalk::analysis
