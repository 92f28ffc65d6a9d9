#include "analysis/verdict/forecast.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "analysis/fabric/overlap.h"
#include "analysis/findings/bulk_load.h"
#include "analysis/metrics/slowdown.h"
#include "analysis/verdict/scope.h"
#include "core/model/ceiling.h"
#include "core/model/collective_traffic.h"
#include "core/model/shuffle_size.h"
#include "core/model/thread_count.h"
#include "core/model/volumes.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

std::string advice_on_threads(const WorkloadPlan& shuffle, std::uint32_t needed) {
  if (shuffle.threads_reason == ThreadsReason::free_cores) {
    return "Give the agents more cores";
  }
  return fmt::format("Run with --set {}.threads={}{}", shuffle.name, needed,
                     shuffle.threads_reason == ThreadsReason::indivisible
                         ? ", and raise `connections` or `bytes_in_flight` if that is refused"
                         : "");
}

class Forecaster {
 public:
  Forecaster(const Plan& plan, bool speed_is_assumed)
      : plan_(plan), speed_is_assumed_(speed_is_assumed) {}

  std::vector<std::string> warnings() const {
    std::vector<std::string> messages;
    for (const std::string& text : plan_.checks) {
      if (const std::string why = why_undecidable(parse_check(text, plan_)); !why.empty()) {
        messages.push_back(fmt::format("The check “{}” can never be decided: {}.", text, why));
      }
    }
    for (const WorkloadPlan& workload : plan_.workloads) {
      if (workload.shuffle() != nullptr && workload.ceiling) {
        warn_about_load(workload, *workload.ceiling, messages);
      }
    }
    warn_about_overlap(messages);
    return messages;
  }

 private:
  std::string on_assumed_links() const {
    return speed_is_assumed_ ? fmt::format(" on links of {}", format_rate(kAssumedLinkRate)) : "";
  }

  // An upper bound, which assumes that the workload runs at its ceiling.
  double max_samples_in_phase(const WorkloadPlan& workload) const {
    const double phase = to_seconds(plan_.timing.phase);
    const BitRate ceiling = workload.ceiling.value_or(BitRate{std::numeric_limits<double>::max()});
    return workload.visit(
        [&](const CollectiveSpec& collective) {
          if (collective.job) {
            return phase / to_seconds(CollectiveTraffic(workload).ideal_time(ceiling));
          }
          const double exchange = seconds_for(collective.size, ceiling) * bus_factor(workload);
          const TrainingStep step = collective.step.value_or(TrainingStep{});
          const double compute = to_seconds(step.compute);
          return phase / (step.overlap ? std::max(compute, exchange) : compute + exchange);
        },
        [&](const ShuffleSpec& shuffle) {
          if (shuffle.once_per_phase) {
            return real(sender_count(workload));
          }
          const auto offered = offered_rate(shuffle);
          return offered ? sender_count(workload) * phase / seconds_for(shuffle.burst, *offered)
                         : phase / seconds_for(shuffle.burst, ceiling);
        },
        [&](const ProbeSpec& probe) {
          return workload.rank_count() * phase / to_seconds(probe.every);
        });
  }

  // Each `why_` function returns an empty string if there is no problem.
  std::string why_too_few_samples(const Check& check) const {
    const Statistic& statistic = *check.info.statistic;
    const bool in_each_phase = check.info.role == MetricInfo::Role::slowdown;
    const double needed =
        real(in_each_phase ? statistic.min_samples_per_phase : statistic.min_samples);
    const double maximum = max_samples_in_phase(plan_.workloads[check.workload]) *
                           (in_each_phase ? 1 : plan_.timing.rounds);
    if (needed <= 1 || std::ceil(maximum) >= needed) {
      return {};
    }
    return fmt::format(
        "{} needs {:.0f} samples {}, and there can be at most {:.0f}{}. Check the mean, or set "
        "plan.phase to {:.0f}s or more",
        statistic.name, needed, in_each_phase ? "in each phase" : "in total", std::ceil(maximum),
        on_assumed_links(), std::ceil(1.1 * to_seconds(plan_.timing.phase) * needed / maximum));
  }

  std::string why_no_burst_times(const MetricInfo& info) const {
    for (const WorkloadPlan& workload : plan_.workloads) {
      const ShuffleSpec* spec = workload.shuffle();
      if (spec != nullptr && !spec->every && info.needs_gaps) {
        return fmt::format(
            "{} sends back to back, with no time between its bursts. Set its `every`",
            workload.name);
      }
      if (spec != nullptr && spec->every &&
          max_samples_in_phase(workload) >
              real(std::size_t{workload.max_samples} * sender_count(workload))) {
        return fmt::format(
            "{} has over {} bursts in a phase, too many to store. Shorten plan.phase, or check the "
            "mean",
            workload.name, workload.max_samples);
      }
    }
    return {};
  }

  std::string why_undecidable(const Check& check) const {
    const MetricInfo& info = check.info;
    if (info.role == MetricInfo::Role::slowdown && plan_.timing.rounds < kMinRoundsForInterval) {
      return fmt::format(
          "a slowdown is judged by its 95% confidence interval, which needs several rounds. Set "
          "plan.rounds to {} or more",
          kMinRoundsForInterval);
    }
    if (info.role == MetricInfo::Role::slowdown && check.relation == Relation::equal) {
      return "a slowdown is judged by its 95% confidence interval, which never equals one number. "
             "Write <= instead of ==";
    }
    if (info.role == MetricInfo::Role::counter && plan_.workloads[check.workload].uses_rdma() &&
        plan_.monitoring.sample_every == 0ns && plan_.switches.empty()) {
      return "no counter is read. Add a [[switch]], or remove plan.sample_every";
    }
    std::string why = info.statistic != nullptr ? why_too_few_samples(check) : "";
    return why.empty() && info.needs_burst_times ? why_no_burst_times(info) : why;
  }

  void warn_about_load(const WorkloadPlan& workload, BitRate ceiling,
                       std::vector<std::string>& messages) const {
    const auto link = sender_link_rate(workload);
    const ShuffleSpec& spec = *workload.shuffle();
    const auto offered = offered_rate(spec);
    if (!link || plan_.workloads.size() < 2) {
      return;
    }
    const double total = offered.value_or(BitRate{}).per_second * sender_count(workload);
    if (kMinDelivered * total > ceiling.per_second) {
      messages.push_back(fmt::format(
          "{} asks for {}, but its ceiling is {}{}. It cannot deliver that load, so no check on a "
          "slowdown beside it can pass. Ask for less.",
          workload.name, format_rate({total}), format_rate(ceiling), on_assumed_links()));
    } else if (spec.once_per_phase) {
      const double seconds = seconds_for(spec.burst * sender_count(workload), ceiling);
      if (seconds > (1 - kLatestSingleBurst) * to_seconds(plan_.timing.phase)) {
        messages.push_back(fmt::format(
            "A burst of {} takes at least {}{}, and may outlast the phase. No check on a slowdown "
            "beside it can then pass. Set plan.phase to {:.0f}s or more.",
            workload.name, format_time(from_seconds(seconds)), on_assumed_links(),
            std::ceil(4 * seconds)));
      }
    } else if (offered && spec.stages.empty() && total < kLightLoad * ceiling.per_second) {
      messages.push_back(fmt::format(
          "{} is a light load: {} of its ceiling{}. For a harder test, set its `load` to \"35%\".",
          workload.name, format_share(total / ceiling.per_second), on_assumed_links()));
    }
    if (const std::uint32_t needed = threads_needed(workload).value_or(1);
        needed > workload.threads) {
      messages.push_back(fmt::format(
          "{} needs about {} threads{}, but has {}. If its hosts limit it, no check on a slowdown "
          "beside it can pass. {}.",
          workload.name, needed, on_assumed_links(), workload.threads,
          advice_on_threads(workload, needed)));
    }
  }

  void warn_about_overlap(std::vector<std::string>& messages) const {
    const Cabling cabling(plan_, {});
    for (const std::uint32_t victim : workloads_under_test(plan_)) {
      const WorkloadPlan& workload = plan_.workloads[victim];
      // A probe is often placed on hosts of its own on purpose.
      if (!meets_bursts(plan_, workload) || !is_bulk_load(workload)) {
        continue;
      }
      const Overlap overlap = overlap_of(plan_, cabling, victim);
      if (!overlap.shares_host_link) {
        messages.push_back(fmt::format(
            "{} shares no host's link with another workload, so they can compete only between "
            "switches.",
            workload.name));
      } else if (overlap.oversubscribed.empty() && !overlap.may_share_uplinks) {
        messages.push_back(fmt::format(
            "{} may compete with the other workloads only in the sending NICs, which does not test "
            "the "
            "switches' QoS. Give a shuffle `skew = 2`, or send to one host from several.",
            workload.name));
      }
    }
  }

  const Plan& plan_;
  bool speed_is_assumed_;
};

}  // namespace

std::vector<std::string> warnings_about(const Plan& plan, bool speed_is_assumed) {
  return Forecaster(plan, speed_is_assumed).warnings();
}

}  // namespace crosstalk::analysis
