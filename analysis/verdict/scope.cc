#include "analysis/verdict/scope.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "analysis/fabric/overlap.h"
#include "analysis/fabric/traffic.h"
#include "analysis/findings/bulk_load.h"
#include "core/model/job_layout.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

using SharesByCable = std::map<const Cable*, Traffic>;

constexpr std::size_t kMaxLoadsListed = 6;
// Under strict priority, a load may never leave its sending NIC. It counts as having reached a
// receiver if it took kMinShareOfLink of that link, or kMinShareOfAlone of what it took alone.
constexpr double kMinShareOfLink = 0.02;
constexpr double kMinShareOfAlone = 0.25;

double busiest_share(const SharesByCable& shares) {
  double maximum = 0;
  for (const auto& [cable, traffic] : shares) {
    maximum = std::max(maximum, traffic.maximum());
  }
  return maximum;
}

class ScopeBuilder {
 public:
  explicit ScopeBuilder(const AnalysisContext& context) : context_(context), plan_(context.plan) {
    for (const std::uint32_t index : all_workloads(plan_)) {
      const WorkloadSeries& series = context.observed.series[index];
      if (is_bulk_load(plan_.workloads[index]) &&
          series.alone.count() + series.together.count() > 0) {
        loads_.push_back(index);
      }
    }
  }

  void describe_load() {
    for (const std::uint32_t index :
         std::span{loads_}.first(std::min(loads_.size(), kMaxLoadsListed))) {
      scope_.load.push_back(load_text(index));
    }
    if (loads_.size() > kMaxLoadsListed) {
      scope_.load.push_back(
          fmt::format("{} more workloads also ran.", loads_.size() - kMaxLoadsListed));
    }
  }

  void find_weak_loads(const Validity& validity) {
    const auto weak = std::ranges::find_if(
        loads_, [&](std::uint32_t index) { return !validity.why_load_was_weak(index).empty(); });
    if (weak != loads_.end()) {
      add(NotTestedCode::weak_load, "The full load, because {}.",
          validity.why_load_was_weak(*weak));
    }
  }

  // Only the shuffles count as the load, unless the plan has none.
  void find_light_load() {
    std::vector<std::uint32_t> loads = loads_;
    std::erase_if(loads,
                  [&](std::uint32_t index) { return plan_.workloads[index].shuffle() == nullptr; });
    loads = loads.empty() ? loads_ : loads;
    if (!std::ranges::all_of(loads, [&](std::uint32_t index) { return has_link_rates(index); })) {
      add(NotTestedCode::link_rate,
          "Whether the load filled the links, because a port does not report its speed. Give the "
          "agent --link-rate.");
    } else if (const double share = busiest_share(shares_of(loads, PhaseKind::alone));
               !loads.empty() && share < kLightLoad) {
      add(NotTestedCode::light_load, "A heavy load, because {} filled only {} of the busiest link.",
          names_of(loads), format_share(share));
    }
  }

  void find_untested_contention(std::span<const Finding> findings) {
    if (loads_.empty() || plan_.workloads.size() < 2) {
      return;
    }
    std::vector<std::uint32_t> isolated;
    bool any_shared_link = false;
    bool competed_in_a_switch = false;
    for (const std::uint32_t victim : workloads_under_test(plan_)) {
      if (others_than(victim).empty()) {
        continue;
      }
      const Overlap overlap = overlap_of(plan_, context_.cabling, victim);
      if (!overlap.shares_host_link && !overlap.may_share_uplinks) {
        isolated.push_back(victim);
        continue;
      }
      any_shared_link = true;
      const bool known_uncongested = std::ranges::any_of(findings, [&](const Finding& finding) {
        return finding.code == FindingCode::no_fabric_congestion && finding.workload == victim;
      });
      competed_in_a_switch |= !known_uncongested && competed_in_switch(victim, overlap);
    }
    if (!isolated.empty()) {
      add(NotTestedCode::no_shared_link,
          "Contention for a link, because {} shared no known link with another load.",
          names_of(isolated));
    }
    if (!competed_in_a_switch) {
      add(NotTestedCode::switch_queues,
          "The switches' QoS, because the workloads are not known to have competed in any switch "
          "queue.{}",
          any_shared_link ? " They may have competed only in the sending NICs." : "");
    }
  }

  void find_unread_switches(std::span<const Check> checks) {
    if (plan_.switches.empty() && context_.cabling.switch_ports().empty() &&
        std::ranges::any_of(checks, [](const Check& check) {
          return check.info.role == MetricInfo::Role::counter;
        })) {
      add(NotTestedCode::switch_counters,
          "Drops and errors in the switches, because only the hosts' counters were read. Add a "
          "[[switch]].");
    }
  }

  void find_unused_nics() {
    std::vector<std::set<std::string>> cables(plan_.hosts.size());
    for (const WorkloadPlan& workload : plan_.workloads) {
      for (const Rank& rank : workload.ranks) {
        // A port that only DPDK uses is not among the NICs that the agent counts.
        if (rank.port && (rank.transport_kind != TransportKind::dpdk || rank.port->shared ||
                          rank.port->cable != rank.port->name)) {
          cables.at(rank.host).insert(rank.port->cable);
        }
      }
    }
    std::vector<std::uint32_t> used;
    std::ranges::transform(cables, std::back_inserter(used),
                           [](const auto& own) { return static_cast<std::uint32_t>(own.size()); });
    if (auto untested = unused_nics(plan_.hosts, used)) {
      scope_.not_tested.push_back(std::move(*untested));
    }
  }

  void find_scaled_jobs() {
    for (const WorkloadPlan& workload : plan_.workloads) {
      if (const Job* job = workload.job(); job != nullptr && job->is_scaled_down()) {
        add(NotTestedCode::scaled_down,
            "{} at its real size of {}. It ran as {}, with each operation's real size.",
            workload.name, describe_layout(*job, job->full), describe_layout(*job, job->layout));
      }
    }
  }

  void find_unused_uplinks() {
    if (plan_.topology.leaves.size() > 1 && std::ranges::none_of(loads_, [&](std::uint32_t index) {
          return crosses_switches(plan_, context_.cabling, index);
        })) {
      add(NotTestedCode::uplinks, "The links between switches, because no load left its leaf.");
    }
  }

  const Scope& scope() const { return scope_; }

 private:
  template <typename... Args>
  void add(NotTestedCode code, fmt::format_string<Args...> format, Args&&... args) {
    scope_.not_tested.push_back({code, fmt::format(format, std::forward<Args>(args)...)});
  }

  bool has_link_rates(std::size_t index) const {
    return plan_.workloads[index].ceiling.has_value();
  }

  std::string names_of(std::span<const std::uint32_t> indices) const {
    std::vector<std::string> names;
    for (const std::uint32_t index : indices) {
      names.push_back(plan_.workloads[index].name);
    }
    return list_briefly(names);
  }

  std::vector<std::uint32_t> others_than(std::uint32_t victim) const {
    std::vector<std::uint32_t> others = loads_;
    std::erase(others, victim);
    return others;
  }

  // If the workload never ran alone, as in a sweep, this returns its phases together.
  const Series& series_in(std::size_t index, PhaseKind phase) const {
    const WorkloadSeries& series = context_.observed.series[index];
    return series.alone.rounds().empty() ? series.together : series.*series_selector(phase);
  }

  SharesByCable shares_of(std::span<const std::uint32_t> indices, PhaseKind phase) const {
    SharesByCable shares;
    for (const std::uint32_t index : indices) {
      for (std::size_t rank = 0;
           const Traffic& own : link_shares_of(plan_.workloads[index], series_in(index, phase))) {
        shares[&context_.cabling.cable_of(index, rank++)] += own;
      }
    }
    return shares;
  }

  std::string load_text(std::uint32_t index) const {
    const WorkloadPlan& workload = plan_.workloads[index];
    std::vector<std::string> parts;
    for (const PhaseKind phase : {PhaseKind::alone, PhaseKind::together}) {
      const Series& series = context_.observed.series[index].*series_selector(phase);
      if (series.count() == 0) {
        continue;
      }
      const double rate =
          std::ranges::max(traffic_of(workload, series), {}, &Traffic::maximum).maximum();
      parts.push_back(fmt::format(
          "{} {}",
          has_link_rates(index) ? format_share(busiest_share(shares_of(std::array{index}, phase)))
                                : format_rate({rate}),
          name_of(phase)));
    }
    return fmt::format("{} loaded its busiest link to {}.", workload.name, join(parts, " and "));
  }

  // Whether the workload is known to have competed with another in a switch's queue. That is so if
  // the
  // other load reached a receiver that is oversubscribed or that shows congestion, or if an uplink
  // that they may share was full.
  bool competed_in_switch(std::uint32_t victim, const Overlap& overlap) const {
    using enum CounterKind;
    const CounterTotals& counter_totals = context_.together().counter_totals;
    const auto congested = [&](std::span<const PortId> ports) {
      return total_of(sum_over(counter_totals, ports, {ecn_marked, ecn_received, discards_out})) >
             0;
    };
    SharesByCable alone = shares_of(others_than(victim), PhaseKind::alone);
    SharesByCable together = shares_of(others_than(victim), PhaseKind::together);
    const auto reached = [&](const Cable* cable) {
      return !cable->rate ||
             (together[cable].received > 0 &&
              together[cable].received >=
                  std::min(kMinShareOfLink, kMinShareOfAlone * alone[cable].received));
    };
    const bool was_paused = std::ranges::any_of(
        context_.cabling.cables_of(victim),
        [&](const Cable* cable) { return paused(counter_totals, *cable, {}).is_notable(); });
    const auto shows_congestion = [&](const Cable* cable) {
      return reached(cable) &&
             (was_paused ||
              congested(std::array{cable->nic, cable->switch_port.value_or(PortId{})}));
    };
    const auto is_full = [&](const PortId& uplink) {
      return congested(std::array{uplink}) ||
             total_of(counter_totals.at(uplink, pauses_received)) > 0 ||
             utilization(counter_totals, context_.cabling, uplink) >= kFullUplink;
    };
    return std::ranges::any_of(overlap.oversubscribed, reached) ||
           std::ranges::any_of(overlap.shared_receivers, shows_congestion) ||
           (overlap.may_share_uplinks && std::ranges::any_of(context_.cabling.uplinks(), is_full));
  }

  const AnalysisContext& context_;
  const Plan& plan_;
  std::vector<std::uint32_t> loads_;  // The bulk loads that have samples.
  Scope scope_;
};

}  // namespace

std::vector<std::string> Scope::sentences() const {
  std::vector<std::string> all;
  if (!load.empty()) {
    all.push_back("Load: " + join(load, " "));
  }
  for (const NotTested& untested : not_tested) {
    all.push_back("Not tested: " + untested.text);
  }
  return all;
}

Scope scope_of(const AnalysisContext& context, const Validity& validity,
               std::span<const Finding> findings, std::span<const Check> checks) {
  ScopeBuilder builder(context);
  builder.describe_load();
  builder.find_weak_loads(validity);
  builder.find_light_load();
  builder.find_untested_contention(findings);
  builder.find_unread_switches(checks);
  builder.find_unused_nics();
  builder.find_scaled_jobs();
  builder.find_unused_uplinks();
  return builder.scope();
}

std::optional<NotTested> unused_nics(std::span<const Host> hosts,
                                     std::span<const std::uint32_t> used) {
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::vector<std::string>> names_by_counts;
  for (std::size_t host = 0; host < hosts.size(); ++host) {
    if (used[host] < hosts[host].nics) {
      names_by_counts[{used[host], hosts[host].nics}].push_back(hosts[host].name);
    }
  }
  std::vector<std::string> parts;
  parts.reserve(names_by_counts.size());
  for (const auto& [counts, names] : names_by_counts) {
    parts.push_back(fmt::format("{} of {} {} used on {}", counts.first,
                                count_of(counts.second, "NIC"), counts.first == 1 ? "was" : "were",
                                list_briefly(names)));
  }
  if (parts.empty()) {
    return std::nullopt;
  }
  return NotTested{NotTestedCode::unused_nics,
                   fmt::format("The other NICs, because only {}.", join(parts, "; "))};
}

}  // namespace crosstalk::analysis
