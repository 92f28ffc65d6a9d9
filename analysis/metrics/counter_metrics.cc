#include "analysis/metrics/counter_metrics.h"

#include <fmt/core.h>

#include <cmath>
#include <functional>

namespace crosstalk::analysis {
namespace {

using enum CounterKind;
using Kind = Metric::Kind;

// Less than this in a phase is only the switches' own protocols.
constexpr double kIdleLinkBytes = 100'000;

class CounterWriter {
 public:
  CounterWriter(const AnalysisContext& context, std::size_t workload, Condition condition)
      : context_(context),
        workload_(context.plan.workloads[workload]),
        series_(context.seen.series[workload].*condition),
        counter_totals_(context.phase_group(workload, condition).counter_totals),
        cables_(context.cabling.cables_of(workload)),
        uplinks_(context.cabling.uplinks().begin(), context.cabling.uplinks().end()),
        priority_(context.class_of(workload).priority) {}

  std::vector<Metrics::Entry> entries() const {
    std::vector<Metrics::Entry> all{
        {"paused_share", in_its_class(worst_share(paused_ns))},
        {"pausing_share", in_its_class(worst_share(pausing_ns))},
        {"pauses_received", in_its_class(of_hosts(pauses_received, priority_))},
        {"pauses_sent", in_its_class(of_hosts(pauses_sent, priority_))},
        {"ecn_marks", marks()},
        {"discards", in_its_class(of_links({discards_in, discards_out}, priority_))},
        {"link_errors", of_links({crc_errors, fec_uncorrectable}, {})},
        {"host_drops", host_drops_metric()},
        {"link_flaps", count_over_cables([&](const Cable& cable) { return flaps(cable); })}};
    if (workload_.uses_rdma()) {
      all.push_back({"cnps", of_hosts(cnps_handled, {})});
      all.push_back(
          {"retries", count_over_cables([&](const Cable& cable) { return repeats(cable); })});
    } else {
      const double sent = real(series_.total(&Counters::bytes_sent));
      all.push_back(
          {"resent_share", sent > 0 ? Metric{real(series_.total(&Counters::bytes_resent)) / sent}
                                    : Metric{.reason = "nothing was sent"}});
    }
    return all;
  }

 private:
  using Look = std::function<MaybeDelta(const Cable&)>;

  // A lower bound where some cables lack it.
  MaybeDelta over_cables(const Look& look, decltype(sum)* combine) const {
    MaybeDelta all;
    bool some_lack_it = false;
    for (const Cable* cable : cables_) {
      const MaybeDelta own = look(*cable);
      some_lack_it |= !own;
      all = combine(all, own);
    }
    if (all) {
      all->lower_bound |= some_lack_it;
    }
    return all;
  }

  std::string why_absent() const {
    for (const auto& [port, doubt] : counter_totals_.doubts()) {
      if (std::ranges::count(cables_, context_.cabling.cable_at(port)) > 0) {
        return fmt::format("the counters of {} were left out: {}", port.text(), doubt);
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

  // Without its priority, what was counted in any may not be its own.
  Metric in_its_class(Metric metric) const {
    if (priority_ || metric.value.value_or(0) == 0 || !counter_totals_.counts_by_priority()) {
      return metric;
    }
    return {metric.bound == Metric::Bound::exact ? metric.value : std::nullopt,
            metric.kind,
            Metric::Bound::at_most,
            {},
            "it may be another priority's, until the workload's `priority` is set"};
  }

  Metric count_over_cables(const Look& look) const {
    return metric_of(over_cables(look, sum), Kind::count);
  }

  Metric worst_share(CounterKind counter_kind) const {
    return metric_of(over_cables(
                         [&](const Cable& cable) {
                           return at_cable(counter_totals_, cable, counter_kind, priority_);
                         },
                         greater),
                     Kind::real);
  }

  Metric of_hosts(CounterKind counter_kind, std::optional<int> priority) const {
    return count_over_cables([&](const Cable& cable) {
      return at_cable(counter_totals_, cable, counter_kind, priority);
    });
  }

  // A switch that carries no load has counters that never change, so they are left out. Its
  // neighbours show that it was idle.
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

  // Whether a port on the workload's way should have counted these, and did not.
  bool lacks_a_port(std::initializer_list<CounterKind> counter_kinds,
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

  // Adds what the links between switches counted to what the workload's own cables did.
  MaybeDelta with_uplinks(const MaybeDelta& of_cables,
                          std::initializer_list<CounterKind> counter_kinds,
                          std::optional<int> priority) const {
    MaybeDelta all =
        of_cables ? sum(of_cables, sum_over(counter_totals_, uplinks_, counter_kinds, priority))
                  : of_cables;
    if (all) {
      all->lower_bound |= lacks_a_port(counter_kinds, priority);
    }
    return all;
  }

  MaybeDelta on_links(std::initializer_list<CounterKind> counter_kinds,
                      std::optional<int> priority) const {
    const MaybeDelta of_cables = over_cables(
        [&](const Cable& cable) {
          return at_both_ends(counter_totals_, cable, counter_kinds, priority);
        },
        sum);
    return with_uplinks(of_cables, counter_kinds, priority);
  }

  // The DPDK engine counts its own rings' drops.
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

  Metric of_links(std::initializer_list<CounterKind> counter_kinds,
                  std::optional<int> priority) const {
    return metric_of(on_links(counter_kinds, priority), Kind::count);
  }

  // A receiving NIC sees the marks of every switch, but counts only RoCE's.
  Metric marks() const {
    const MaybeDelta received = over_cables(
        [&](const Cable& cable) {
          return workload_.uses_rdma() ? counter_totals_.at(cable.nic, ecn_received) : std::nullopt;
        },
        sum);
    const MaybeDelta made = over_cables(
        [&](const Cable& cable) {
          return counter_totals_.at(cable.switch_port.value_or(PortId{}), ecn_marked, priority_);
        },
        sum);
    if (received || !made) {
      return metric_of(received, Kind::count);
    }
    return in_its_class(metric_of(with_uplinks(made, {ecn_marked}, priority_), Kind::count));
  }

  MaybeDelta flaps(const Cable& cable) const {
    return greater(counter_totals_.at(cable.nic, link_flaps),
                   counter_totals_.at(cable.switch_port.value_or(PortId{}), link_flaps));
  }

  // Some drivers count the repeats, and some only their causes.
  MaybeDelta repeats(const Cable& cable) const {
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

std::vector<Metrics::Entry> counter_metrics(const AnalysisContext& context, std::size_t workload,
                                            Condition condition) {
  return CounterWriter(context, workload, condition).entries();
}

}  // namespace crosstalk::analysis
