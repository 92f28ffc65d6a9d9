#include "analysis/report/text/run_text.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/format/quantity.h"
#include "analysis/metrics/metric_text.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

std::string interval_text_of(const Metric& slowdown) {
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
                  list_briefly(others), interval_text_of(mean));
  if (const Metric* in_burst = metrics.find("slowdown.in_burst");
      in_burst != nullptr && in_burst->value) {
    text += fmt::format(", and {} as long during bursts{}", cell(*in_burst, Unit::ratio),
                        interval_text_of(*in_burst));
  }
  return text + ".";
}

struct RateColumn {
  std::string title;
  std::string path;
  std::string ceiling_path;
  Unit unit;
};

// A probe has none.
std::optional<RateColumn> rate_column(const WorkloadPlan& workload) {
  if (workload.probe() != nullptr) {
    return std::nullopt;
  }
  if (workload.collective() != nullptr) {
    return RateColumn{"bus bandwidth", "busbw_GBps", "ceiling_GBps", Unit::gigabytes};
  }
  return RateColumn{"goodput", "goodput_Gbps", "ceiling_Gbps", Unit::gigabits};
}

std::vector<std::string> condition_row(const std::string& condition, const Metrics& metrics,
                                       const std::optional<RateColumn>& rate) {
  const auto at = [&](std::string_view path) -> const Metric& {
    return metrics.at(fmt::format("{}.{}", condition, path));
  };
  std::vector<std::string> row{condition, cell(at("count"), Unit::count)};
  for (const char* statistic : {"mean", "p50", "p99", "max"}) {
    row.push_back(cell(at(fmt::format("time_us.{}", statistic)), Unit::micros));
  }
  if (!rate) {
    return row;
  }
  row.push_back(cell(at(rate->path), rate->unit));
  const Metric& share = at("ceiling_share");
  row.push_back(share.value ? fmt::format("{} of {}", cell(share, Unit::share),
                                          cell(metrics.at(rate->ceiling_path), rate->unit))
                            : "-");
  return row;
}

// Why cells are empty, each reason once, and whether the sums were right.
void add_gaps_and_sums(const Metrics& metrics, const std::optional<RateColumn>& rate,
                       Sentences& lines) {
  const bool paired = metrics.find("slowdown.p99") != nullptr;
  const std::string stem = paired ? "slowdown." : "alone.time_us.";
  for (const std::string& path : {stem + "mean", stem + "p99", rate ? rate->ceiling_path : ""}) {
    const std::string reason = path.empty() ? "" : metrics.at(path).reason;
    if (!reason.empty() && std::ranges::find(lines, "- " + reason) == lines.end()) {
      lines.push_back("- " + reason);
    }
  }
  if (const Metric* wrong = metrics.find("wrong")) {
    lines.push_back(wrong->value
                        ? fmt::format("Sums: {} wrong in {}.", cell(*wrong, Unit::count),
                                      count_of(static_cast<std::size_t>(
                                                   metrics.at("verified").value.value_or(0)),
                                               "checked iteration"))
                        : fmt::format("Sums are unchecked: {}.", wrong->reason));
  }
}

void add_headroom(const Metrics& metrics, std::span<const CoreUse> cores, Sentences& notes) {
  for (const auto& [name, share] :
       {std::pair{"alone", &CoreUse::alone}, {"together", &CoreUse::together}}) {
    const CoreUse busiest = cores.empty() ? CoreUse{} : std::ranges::max(cores, {}, share);
    const auto busy = busiest.*share;
    if (!busy) {
      continue;
    }
    std::string line = fmt::format("Headroom {}: the busiest core, on {}, was {} busy", name,
                                   busiest.rank, quantity_text(*busy, Unit::share));
    if (const Metric* late = metrics.find(fmt::format("{}.late_us.mean", name));
        late != nullptr && late->value) {
      line +=
          late->value == 0
              ? "; no burst began late"
              : fmt::format("; bursts began {} late, at most {}", cell(*late, Unit::micros),
                            cell(metrics.at(fmt::format("{}.late_us.max", name)), Unit::micros));
    }
    notes.push_back(line + ".");
  }
}

// What the timeline and the ring's links add.
void add_timing_notes(const Plan& plan, const WorkloadPlan& workload,
                      const WorkloadSummary& summary, Sentences& notes) {
  for (const auto& [name, link] : {std::pair{"alone", summary.slowest_link_alone},
                                   {"together", summary.slowest_link_together}}) {
    if (link) {
      notes.push_back(fmt::format(
          "Slowest link {}: {} to {}, whose messages took {}, {} as long as a quick link's.", name,
          rank_name(plan, workload.ranks[link->from]), rank_name(plan, workload.ranks[link->to]),
          quantity_text(link->message_ns / 1e3, Unit::micros),
          quantity_text(link->ratio, Unit::ratio)));
    }
  }
  const Metric* between = summary.metrics.find("between_bursts.time_us.mean");
  if (between != nullptr && between->value) {
    const auto of = [&](std::string_view path, Unit unit) {
      return cell(summary.metrics.at(path), unit);
    };
    notes.push_back(
        fmt::format("{} samples met a burst, and took {}; {} did not, and took {}. After "
                    "a burst it was back to usual in {}, and at worst {}.",
                    of("in_burst.count", Unit::count), of("in_burst.time_us.mean", Unit::micros),
                    of("between_bursts.count", Unit::count), cell(*between, Unit::micros),
                    of("recovery_us.mean", Unit::micros), of("recovery_us.max", Unit::micros)));
  }
}

// "12% alone, and 30% together".
std::string alone_and_together(const Metrics& metrics, std::string_view path, Unit unit) {
  const std::string alone = cell(metrics.at(fmt::format("alone.{}", path)), unit);
  const Metric* together = metrics.find(fmt::format("together.{}", path));
  return together != nullptr
             ? fmt::format("{} alone, and {} together", alone, cell(*together, unit))
             : alone;
}

// What the times mean to the job that the workload stands for.
void add_job_notes(const Metrics& metrics, Sentences& notes) {
  const auto note = [&](std::string_view path, std::string_view subject, Unit unit) {
    if (metrics.find(fmt::format("alone.{}", path)) != nullptr) {
      notes.push_back(fmt::format("{}: {}.", subject, alone_and_together(metrics, path, unit)));
    }
  };
  note("exposed_us", "Exposed communication", Unit::micros);
  if (const Metric* ideal = metrics.find("ideal_step_us"); ideal != nullptr && ideal->value) {
    note("ideal_ratio", "Against the ideal step of " + cell(*ideal, Unit::micros), Unit::ratio);
  }
  if (const Metric* lost = metrics.find("mfu_lost"); lost != nullptr && lost->value) {
    const bool has_interval = lost->interval && lost->bound == Metric::Bound::exact;
    notes.push_back(fmt::format("MFU lost: {} of what it was alone{}.", cell(*lost, Unit::share),
                                has_interval
                                    ? fmt::format(" (95% interval {} to {})",
                                                  quantity_text(lost->interval->low, Unit::share),
                                                  quantity_text(lost->interval->high, Unit::share))
                                    : ""));
  }
  note("starved_share", "Time that trainers would starve", Unit::share);
  note("spilled_share", "Bytes that overflowed the staging buffer", Unit::share);
}

void add_uplink_notes(const Plan& plan, const Metrics& metrics, Sentences& notes) {
  const Metric* bytes = metrics.find("uplinks.bytes");
  if (bytes == nullptr || !bytes->value || plan.topology.leaves.size() < 2) {
    return;
  }
  const std::string queue_pairs = cell(metrics.at("queue_pairs"), Unit::count);
  if (bytes->value == 0) {
    notes.push_back(
        fmt::format("Uplinks: none of its {} queue pairs crosses a spine.", queue_pairs));
    return;
  }
  const Metric& ratio = metrics.at("uplinks.busiest_ratio.mean");
  std::string note =
      fmt::format("Uplinks: with {} queue pairs, {} of each iteration cross a spine. ", queue_pairs,
                  cell(*bytes, Unit::bytes));
  note += ratio.value ? fmt::format(
                            "The busiest link carried {} what it would under ideal spraying, "
                            "and in the worst round {}.",
                            cell(ratio, Unit::ratio),
                            cell(metrics.at("uplinks.busiest_ratio.max"), Unit::ratio))
                      : fmt::format("How evenly is unknown: {}.", ratio.reason);
  if (const Metric& held = metrics.at("uplinks.steering_held"); ratio.value) {
    note += held.value ? " The switches' counters agree."
                       : fmt::format(" That is unchecked: {}.", held.reason);
  }
  if (const Metric& time = metrics.at("uplinks.ideal_ratio"); time.value) {
    note += fmt::format(" Alone it took {} the ideal time of {}.", cell(time, Unit::ratio),
                        cell(metrics.at("uplinks.ideal_us"), Unit::micros));
  }
  notes.push_back(note);
}

}  // namespace

std::string extent_of(const Plan& plan) {
  return fmt::format("{}, {} of {} phases", count_of(plan.hosts.size(), "host"),
                     count_of(plan.timing.rounds, "round"), format_duration(plan.timing.phase));
}

std::string shortfall_of(const Summary& summary) {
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
    for (const auto& [check, metric, judgement] : summary.checks) {
      if (judgement.verdict == verdict) {
        reasons.push_back(
            verdict == Verdict::fail
                ? fmt::format("The check “{}” failed: {}.", check, measured_text(metric))
                : fmt::format("The check “{}” is undecided: {}.", check, judgement.reason));
      }
    }
  }
  if (reasons.empty()) {
    reasons.emplace_back(summary.checks.empty()
                             ? "The scenario has no checks, so nothing is judged."
                             : "Every check held.");
  }
  return reasons;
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

Table workload_table(const WorkloadPlan& workload, const Metrics& metrics) {
  const auto rate = rate_column(workload);
  Table table(1);
  table.add_row(
      {"", "samples", "mean", "p50", "p99", "max", rate ? rate->title : "", rate ? "ceiling" : ""});
  table.add_row(condition_row("alone", metrics, rate));
  if (metrics.find("slowdown.mean") != nullptr) {
    table.add_row(condition_row("together", metrics, rate));
    std::vector<std::string> ratios{"slowdown", ""};
    std::vector<std::string> intervals{"95% interval", ""};
    for (const Statistic& statistic : kStatistics) {
      const Metric& slowdown = metrics.at(fmt::format("slowdown.{}", statistic.name));
      ratios.push_back(cell(slowdown, Unit::ratio));
      intervals.push_back(interval_cell(slowdown, "-"));
    }
    table.add_row(ratios);
    table.add_row(intervals);
  }
  return table;
}

Sentences workload_notes(const Plan& plan, const WorkloadPlan& workload,
                         const WorkloadSummary& summary) {
  Sentences notes;
  add_gaps_and_sums(summary.metrics, rate_column(workload), notes);
  if (workload.has_ring_per_rail() && workload.rails > 1) {
    notes.emplace_back("These times are those of the slowest rail in each phase.");
  }
  add_job_notes(summary.metrics, notes);
  add_uplink_notes(plan, summary.metrics, notes);
  add_timing_notes(plan, workload, summary, notes);
  add_headroom(summary.metrics, summary.cores, notes);
  return notes;
}

std::optional<Table> rails_table(const WorkloadPlan& workload, const Metrics& metrics) {
  if (!workload.has_ring_per_rail()) {
    return std::nullopt;
  }
  const bool paired = metrics.find("slowdown.mean") != nullptr;
  Table table(2);
  table.add_row({"rail", "NIC", "mean alone", "bus bandwidth", "of ceiling",
                 paired ? "mean together" : "", paired ? "slowdown (95%)" : ""});
  for (std::uint32_t rail = 0; rail < workload.rails; ++rail) {
    const auto at = [&](std::string_view path) -> const Metric& {
      return metrics.at(fmt::format("rails.{}.{}", rail, path));
    };
    const auto first = std::ranges::find(workload.ranks, rail, &Rank::rail);
    table.add_row({std::to_string(rail), first == workload.ranks.end() ? "down" : first->nic,
                   cell(at("alone.time_us.mean"), Unit::micros),
                   cell(at("alone.busbw_GBps"), Unit::gigabytes),
                   cell(at("alone.ceiling_share"), Unit::share),
                   paired ? cell(at("together.time_us.mean"), Unit::micros) : "",
                   paired ? slowdown_text(at("slowdown.mean")) : ""});
  }
  return table;
}

std::optional<Table> worst_uplinks(const Plan& plan, const WorkloadSummary& summary) {
  const Metric* ratio = summary.metrics.find("uplinks.busiest_ratio.max");
  return ratio != nullptr && ratio->value ? uplink_table(plan.topology, summary.uplinks.worst)
                                          : std::nullopt;
}

std::string uplinks_title(const WorkloadPlan& workload, const WorkloadSummary& summary) {
  return fmt::format("One iteration of {} in round {}, its least even", workload.name,
                     summary.uplinks.worst_round + 1);
}

Sentences fabric_notes(const Plan& plan) {
  return plan.topology.leaves.size() > 1 ? plan.topology.notes : Sentences{};
}

std::optional<Table> drops_by_class(const Summary& summary) {
  Table table(2);
  table.add_row({"", "class", "priority", "discards alone", "together", "sent again together"});
  bool dropped = false;
  for (std::size_t index = 0; index < summary.workloads.size(); ++index) {
    const WorkloadPlan& workload = summary.run.plan.workloads[index];
    const Metrics& metrics = summary.workloads[index].metrics;
    const Metric* discards = metrics.find("together.counters.discards");
    if (discards == nullptr) {
      return {};
    }
    const Metric& again = metrics.at(workload.uses_rdma() ? "together.counters.retries"
                                                          : "together.counters.resent_share");
    dropped |= discards->value > 0;
    table.add_row(
        {workload.name, format_dscp(workload.dscp), cell(metrics.at("priority"), Unit::count),
         cell(metrics.at("alone.counters.discards"), Unit::count), cell(*discards, Unit::count),
         cell(again, workload.uses_rdma() ? Unit::count : Unit::share)});
  }
  return dropped ? std::optional(table) : std::nullopt;
}

std::string clocks_note(const Summary& summary) {
  if (summary.clocks.empty()) {
    return {};
  }
  const Nanos error = std::ranges::max(summary.clocks, {}, &HostClock::worst_error).worst_error;
  std::vector<std::string> used;
  for (const WorkloadPlan& workload : summary.run.plan.workloads) {
    if (clock_name(workload) != "host") {
      used.push_back(workload.name);
    }
  }
  return fmt::format(
      "Clocks: every host is on one timeline to within {}, and by it all began each phase within "
      "{}. Completions "
      "were timed by {}.",
      format_time(error), format_time(summary.start_spread.value_or(0ns)),
      used.empty() ? "the hosts" : "the NICs for " + list_briefly(used));
}

std::string measured_text(const Metric& metric) {
  if (!metric.value) {
    return "not measured";
  }
  const Unit plain = metric.kind == Metric::Kind::count ? Unit::count : Unit::number;
  const Unit unit = metric.kind == Metric::Kind::slowdown ? Unit::ratio : plain;
  return "measured " + cell(metric, unit) +
         (metric.interval ? ", interval " + interval_cell(metric, " to ") : "");
}

}  // namespace crosstalk::analysis
