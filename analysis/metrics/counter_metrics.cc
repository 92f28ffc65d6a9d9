#include "analysis/counter_figures.h"

#include <fmt/core.h>

#include <cmath>
#include <functional>

namespace crosstalk::analysis {
namespace {

using enum Meaning;
using Kind = Figure::Kind;

// Less than this in a phase is only the switches' own protocols.
constexpr double kIdleLinkBytes = 100'000;

class CounterWriter {
 public:
  CounterWriter(const Evidence& evidence, std::size_t workload, Condition condition)
      : evidence_(evidence),
        workload_(evidence.plan.workloads[workload]),
        series_(evidence.seen.series[workload].*condition),
        readings_(evidence.situation(workload, condition).readings),
        cables_(evidence.cabling.cables_of(workload)),
        uplinks_(evidence.cabling.uplinks().begin(), evidence.cabling.uplinks().end()),
        priority_(evidence.class_of(workload).priority) {}

  std::vector<Figures::Entry> entries() const {
    std::vector<Figures::Entry> all{
        {"paused_share", in_its_class(worst_share(paused_ns))},
        {"pausing_share", in_its_class(worst_share(pausing_ns))},
        {"pauses_received", in_its_class(of_hosts(pauses_received, priority_))},
        {"pauses_sent", in_its_class(of_hosts(pauses_sent, priority_))},
        {"ecn_marks", marks()},
        {"discards", in_its_class(of_links({discards_in, discards_out}, priority_))},
        {"link_errors", of_links({crc_errors, fec_uncorrectable}, {})},
        {"host_drops", host_drops_figure()},
        {"link_flaps", count_over_cables([&](const Cable& cable) { return flaps(cable); })}};
    if (workload_.uses_rdma()) {
      all.push_back({"cnps", of_hosts(cnps_handled, {})});
      all.push_back(
          {"retries", count_over_cables([&](const Cable& cable) { return repeats(cable); })});
    } else {
      const double sent = real(series_.total(&Counters::bytes_sent));
      all.push_back(
          {"resent_share", sent > 0 ? Figure{real(series_.total(&Counters::bytes_resent)) / sent}
                                    : Figure{.reason = "nothing was sent"}});
    }
    return all;
  }

 private:
  using Look = std::function<MaybeTally(const Cable&)>;

  // A lower bound where some cables lack it.
  MaybeTally over_cables(const Look& look, decltype(sum)* combine) const {
    MaybeTally all;
    bool some_lack_it = false;
    for (const Cable* cable : cables_) {
      const MaybeTally own = look(*cable);
      some_lack_it |= !own;
      all = combine(all, own);
    }
    if (all) {
      all->lower_bound |= some_lack_it;
    }
    return all;
  }

  std::string why_absent() const {
    for (const auto& [port, doubt] : readings_.doubts()) {
      if (std::ranges::count(cables_, evidence_.cabling.cable_at(port)) > 0) {
        return fmt::format("the counters of {} were left out: {}", port.text(), doubt);
      }
    }
    return evidence_.plan.switches.empty()
               ? "its NICs have no such counter, and no [[switch]] is named"
               : "neither its NICs nor their switch ports gave such a counter";
  }

  std::string why_bounded() const {
    for (const auto& [port, gap] : readings_.gaps()) {
      if (evidence_.cabling.uplinks().contains(port) ||
          std::ranges::count(cables_, evidence_.cabling.cable_at(port)) > 0) {
        return fmt::format("the counters of {} {}", port.text(), text_of(gap));
      }
    }
    return readings_.silent_switches().empty()
               ? "a counter was missing on some port or in some phase"
               : fmt::format("the switch {} gave no counters",
                             *readings_.silent_switches().begin());
  }

  Figure figure_of(const MaybeTally& tally, Kind kind) const {
    if (!tally) {
      return {.kind = kind, .reason = why_absent()};
    }
    Figure figure{kind == Kind::count ? std::round(tally->total) : tally->share(), kind};
    if (tally->lower_bound) {
      figure.bound = Figure::Bound::at_least;
      figure.reason = why_bounded();
    }
    return figure;
  }

  // Without its priority, what was counted in any may not be its own.
  Figure in_its_class(Figure figure) const {
    if (priority_ || figure.value.value_or(0) == 0 || !readings_.counts_by_priority()) {
      return figure;
    }
    return {figure.bound == Figure::Bound::exact ? figure.value : std::nullopt,
            figure.kind,
            Figure::Bound::at_most,
            {},
            "it may be another priority's, until the workload's `priority` is set"};
  }

  Figure count_over_cables(const Look& look) const {
    return figure_of(over_cables(look, sum), Kind::count);
  }

  Figure worst_share(Meaning meaning) const {
    return figure_of(
        over_cables(
            [&](const Cable& cable) { return at_cable(readings_, cable, meaning, priority_); },
            greater),
        Kind::real);
  }

  Figure of_hosts(Meaning meaning, std::optional<int> priority) const {
    return count_over_cables(
        [&](const Cable& cable) { return at_cable(readings_, cable, meaning, priority); });
  }

  // A switch that carries no load has counters that never change, so they are left out. Its
  // neighbours show that it was idle.
  bool is_idle(const std::string& device) const {
    const std::string key = device_key(device);
    bool was_seen = false;
    for (const PortId& port : uplinks_) {
      if (evidence_.cabling.far_end_of(port) == key) {
        const MaybeTally sent = readings_.at(port, bytes_sent);
        was_seen |= sent.has_value();
        if (total_of(sent) > kIdleLinkBytes) {
          return false;
        }
      }
    }
    return was_seen;
  }

  // Whether a port on the workload's way should have counted these, and did not.
  bool lacks_a_port(std::initializer_list<Meaning> meanings, std::optional<int> priority) const {
    const auto lacks = [&](const PortId& port) {
      return (port.on_switch && !readings_.ports().contains(port)) ||
             std::ranges::any_of(meanings, [&](Meaning meaning) {
               return readings_.is_left_out(port, meaning, priority);
             });
    };
    const auto cable_lacks = [&](const Cable* cable) {
      return lacks(cable->nic) ||
             (cable->switch_port ? lacks(*cable->switch_port) : !evidence_.plan.switches.empty());
    };
    std::set<std::string> lacking;
    for (const PortId& port : uplinks_) {
      if (lacks(port)) {
        lacking.insert(port.device);
      }
    }
    return !readings_.silent_switches().empty() || std::ranges::any_of(cables_, cable_lacks) ||
           !std::ranges::all_of(lacking, [&](const std::string& name) { return is_idle(name); });
  }

  // Adds what the links between switches counted to what the workload's own cables did.
  MaybeTally with_uplinks(const MaybeTally& of_cables, std::initializer_list<Meaning> meanings,
                          std::optional<int> priority) const {
    MaybeTally all =
        of_cables ? sum(of_cables, sum_over(readings_, uplinks_, meanings, priority)) : of_cables;
    if (all) {
      all->lower_bound |= lacks_a_port(meanings, priority);
    }
    return all;
  }

  MaybeTally on_links(std::initializer_list<Meaning> meanings, std::optional<int> priority) const {
    const MaybeTally of_cables = over_cables(
        [&](const Cable& cable) { return at_both_ends(readings_, cable, meanings, priority); },
        sum);
    return with_uplinks(of_cables, meanings, priority);
  }

  // The DPDK engine counts its own rings' drops.
  Figure host_drops_figure() const {
    MaybeTally dropped = over_cables(
        [&](const Cable& cable) {
          return drops_in_host(readings_, cable.nic, workload_.uses_rdma(), priority_);
        },
        sum);
    if (const double own = real(series_.total(&Counters::ring_drops)); own > total_of(dropped)) {
      dropped = Tally{.total = own};
    }
    return dropped || !readings_.doubts().empty()
               ? figure_of(dropped, Kind::count)
               : Figure{.kind = Kind::count, .reason = "its NICs have no such counter"};
  }

  Figure of_links(std::initializer_list<Meaning> meanings, std::optional<int> priority) const {
    return figure_of(on_links(meanings, priority), Kind::count);
  }

  // A receiving NIC sees the marks of every switch, but counts only RoCE's.
  Figure marks() const {
    const MaybeTally received = over_cables(
        [&](const Cable& cable) {
          return workload_.uses_rdma() ? readings_.at(cable.nic, ecn_received) : std::nullopt;
        },
        sum);
    const MaybeTally made = over_cables(
        [&](const Cable& cable) {
          return readings_.at(cable.switch_port.value_or(PortId{}), ecn_marked, priority_);
        },
        sum);
    if (received || !made) {
      return figure_of(received, Kind::count);
    }
    return in_its_class(figure_of(with_uplinks(made, {ecn_marked}, priority_), Kind::count));
  }

  MaybeTally flaps(const Cable& cable) const {
    return greater(readings_.at(cable.nic, link_flaps),
                   readings_.at(cable.switch_port.value_or(PortId{}), link_flaps));
  }

  // Some drivers count the repeats, and some only their causes.
  MaybeTally repeats(const Cable& cable) const {
    return greater(readings_.at(cable.nic, retries),
                   sum_over(readings_, std::array{cable.nic}, {naks, timeouts}));
  }

  const Evidence& evidence_;
  const WorkloadPlan& workload_;
  const Series& series_;
  const Readings& readings_;
  std::vector<const Cable*> cables_;
  std::vector<PortId> uplinks_;
  std::optional<int> priority_;
};

}  // namespace

std::vector<Figures::Entry> counter_figures(const Evidence& evidence, std::size_t workload,
                                            Condition condition) {
  return CounterWriter(evidence, workload, condition).entries();
}

}  // namespace crosstalk::analysis
