#include "analysis/report/text/run_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "analysis/findings/finding_text.h"
#include "analysis/format/quantity.h"
#include "analysis/metrics/metric_text.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

std::string interval_clause(const Metric& slowdown) {
  return slowdown.interval ? fmt::format(" (95% interval {})", interval_cell(slowdown, " to "))
                           : "";
}

std::string headline(const Plan& plan, const WorkloadPlan& workload, const Metrics& metrics) {
  std::vector<std::string> others;
  for (const WorkloadPlan& other : plan.workloads) {
    if (&other != &workload) {
      others.push_back(other.name);
    }
  }
  const Metric& mean = metrics.at("slowdown.mean");
  if (!mean.value) {
    return fmt::format("{} has no slowdown figure: {}.", workload.name, mean.reason);
  }
  std::string text =
      fmt::format("{} took {} as long beside {}{}", workload.name, cell(mean, Unit::ratio),
                  list_briefly(others), interval_clause(mean));
  if (const Metric* in_burst = metrics.find("slowdown.in_burst");
      in_burst != nullptr && in_burst->value) {
    text += fmt::format(", and {} as long during bursts{}", cell(*in_burst, Unit::ratio),
                        interval_clause(*in_burst));
  }
  return text + ".";
}

std::string likely_cause_text(const Finding& cause) {
  return fmt::format("Likely cause: {}.",
                     cause.headline.empty() ? title_in_words(cause) : cause.headline);
}

bool counted_pauses(const PortRow& row) {
  using enum CounterKind;
  return std::ranges::any_of(std::array{paused_ns, pausing_ns, pauses_received, pauses_sent},
                             [&](CounterKind kind) {
                               const auto found = row.counters.find(kind);
                               return found != row.counters.end() && found->second.total > 0;
                             });
}

}  // namespace

std::string extent_of(const Plan& plan) {
  return fmt::format("{}, {} of {} phases", count_of(plan.hosts.size(), "host"),
                     count_of(plan.timing.rounds, "round"), format_duration(plan.timing.phase));
}

std::string incomplete_run_text(const Summary& summary) {
  return fmt::format("with {} of {} phases: {}", summary.phases_finished,
                     phases_of(summary.run.plan).size(), summary.run.reason);
}

Sentences reasons_of(const Summary& summary) {
  Sentences reasons;
  for (const Verdict verdict : {Verdict::fail, Verdict::inconclusive}) {
    for (const auto& [name, judgement] : summary.validity.requirements()) {
      if (judgement.verdict == verdict) {
        reasons.push_back(judgement.reason + ".");
      }
    }
    if (verdict == Verdict::fail && summary.likely_cause) {
      reasons.push_back(likely_cause_text(summary.findings.at(*summary.likely_cause)));
    }
    for (const auto& [check, metric, judgement] : summary.checks) {
      if (judgement.verdict == verdict) {
        reasons.push_back(
            verdict == Verdict::fail
                ? fmt::format("The check “{}” failed: {}.", check, measured_text(metric))
                : fmt::format("The check “{}” is inconclusive: {}.", check, judgement.reason));
      }
    }
  }
  if (reasons.empty()) {
    reasons.emplace_back(summary.checks.empty()
                             ? "The scenario has no checks, so nothing passed or failed."
                             : "Every check passed.");
  }
  return reasons;
}

Sentences advice_for(const Summary& summary) {
  Sentences advice = top_advice(summary.findings);
  if (!summary.complete() && advice.empty()) {
    advice.emplace_back("Fix what stopped the run, and run it again.");
  } else if (summary.verdict == Verdict::fail && summary.findings.empty()) {
    advice.emplace_back(
        "No cause was found. Check that the limits suit this fabric, run `crosstalk doctor`, and "
        "add "
        "a [[switch]] table so that the next run can read the switches' queues and pauses.");
  } else if (summary.verdict == Verdict::inconclusive && advice.empty()) {
    advice.emplace_back(
        "Remove the reason that is given above, and run again. If a limit lies within its "
        "interval, raise plan.rounds.");
  }
  return advice;
}

Sentences headlines_of(const Summary& summary) {
  const Plan& plan = summary.run.plan;
  Sentences headlines;
  for (const std::uint32_t index : all_workloads(plan)) {
    if (plan.workloads.size() > 1 && !plan.only_together) {
      headlines.push_back(headline(plan, plan.workloads[index], summary.workloads[index].metrics));
    }
  }
  return headlines;
}

Sentences fabric_notes(const Plan& plan) {
  return plan.topology.leaves.size() > 1 ? plan.topology.notes : Sentences{};
}

Sentences pause_legend(std::span<const PortRow> ports) {
  if (std::ranges::none_of(ports, counted_pauses)) {
    return {};
  }
  return {"paused: the port received PFC pauses, which stopped it from sending.",
          "pausing: the port sent PFC pauses, to stop the other end of its link.",
          "Each is a share of the time, or a count of pause frames if the port counts no time."};
}

std::optional<Table> drops_by_class(const Summary& summary) {
  Table table(2);
  table.add_row(
      {"", "class", "priority", "discards alone", "discards together", "retransmitted together"});
  bool dropped = false;
  for (std::size_t index = 0; index < summary.workloads.size(); ++index) {
    const WorkloadPlan& workload = summary.run.plan.workloads[index];
    const Metrics& metrics = summary.workloads[index].metrics;
    const Metric* discards = metrics.find("together.counters.discards");
    if (discards == nullptr) {
      return {};
    }
    const Metric& retransmitted = metrics.at(
        workload.uses_rdma() ? "together.counters.retries" : "together.counters.resent_share");
    dropped |= discards->value > 0;
    table.add_row(
        {workload.name, format_dscp(workload.dscp), cell(metrics.at("priority"), Unit::count),
         cell(metrics.at("alone.counters.discards"), Unit::count), cell(*discards, Unit::count),
         cell(retransmitted, workload.uses_rdma() ? Unit::count : Unit::share)});
  }
  return dropped ? std::optional(table) : std::nullopt;
}

std::string clocks_note(const Summary& summary) {
  if (summary.clocks.empty()) {
    return {};
  }
  const Nanos error = std::ranges::max(summary.clocks, {}, &HostClock::worst_error).worst_error;
  std::vector<std::string> timed_by_nic;
  for (const WorkloadPlan& workload : summary.run.plan.workloads) {
    if (clock_name(workload) != "host") {
      timed_by_nic.push_back(workload.name);
    }
  }
  const std::string spread =
      summary.start_spread
          ? fmt::format(
                " By the aligned clocks, the hosts started each phase within {} of each other.",
                format_time(*summary.start_spread))
          : "";
  return fmt::format(
      "Clocks: the hosts' clocks are aligned to within {}.{} Completions were timed by {}.",
      format_time(error), spread,
      timed_by_nic.empty() ? "the hosts" : "the NICs for " + list_briefly(timed_by_nic));
}

std::string measured_text(const Metric& metric) {
  return metric.value ? "measured " + checked_value_text(metric) : "not measured";
}

}  // namespace crosstalk::analysis
