#include "analysis/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "analysis/grid.h"
#include "analysis/prose.h"
#include "core/description.h"
#include "core/text.h"

namespace crosstalk::analysis {
namespace {

constexpr std::array kStatistics{"mean", "p50", "p99"};

using Format = std::string (*)(double);

std::string as_count(double value) { return fmt::format("{:.0f}", value); }
std::string as_time(double micros) { return format_time(from_seconds(micros / 1e6)); }
std::string as_gigabits(double rate) { return format_rate({rate * 1e9}); }
std::string as_gigabytes(double rate) { return as_gigabits(rate * 8); }
std::string as_percent(double share) { return fmt::format("{:.0f}%", share * 100); }
std::string as_ratio(double ratio) { return format_significant(ratio) + "×"; }
std::string as_number(double value) { return fmt::format("{:.6g}", value); }

std::string cell(const Figure& figure, Format format) {
  if (!figure.value) {
    return "-";
  }
  constexpr std::array kMarks{"", "≥", "≤"};
  return kMarks.at(static_cast<std::size_t>(figure.bound)) + format(*figure.value);
}

std::string interval_cell(const Figure& figure, std::string_view between) {
  if (!figure.interval) {
    return "-";
  }
  const std::string low = format_significant(figure.interval->low);
  if (figure.bound != Figure::Bound::exact) {
    return "≥" + low;
  }
  return fmt::format("{}{}{}", low, between, format_significant(figure.interval->high));
}

std::string heading(const Summary& summary) {
  const Plan& plan = summary.run.plan;
  std::string text = fmt::format(
      "{}: {}, {} of {} phases\n", printable(plan.name), count_of(plan.hosts.size(), "host"),
      count_of(plan.timing.rounds, "round"), format_duration(plan.timing.phase));
  if (is_emulated(plan)) {
    text += kEmulatedLine;
  }
  if (!summary.complete()) {
    text += paragraph(fmt::format("INCOMPLETE, with {} of {} phases: {}", summary.phases_finished,
                                  phases_of(plan).size(), summary.run.reason),
                      0);
  }
  return text;
}

std::string headline(const Plan& plan, const WorkloadPlan& workload, const Figure& slowdown) {
  std::vector<std::string> others;
  for (const WorkloadPlan& other : plan.workloads) {
    if (&other != &workload) {
      others.push_back(other.name);
    }
  }
  if (!slowdown.value) {
    return paragraph(fmt::format("{} has no slowdown figure: {}.", workload.name, slowdown.reason));
  }
  return paragraph(fmt::format(
      "{} took {} as long beside {}{}.", workload.name, cell(slowdown, as_ratio),
      list_briefly(others),
      slowdown.interval ? fmt::format(" (95% interval {})", interval_cell(slowdown, " to ")) : ""));
}

struct RateColumn {
  std::string title;
  std::string path;
  std::string ceiling_path;
  Format format;
};

// A probe has none.
std::optional<RateColumn> rate_column(const WorkloadPlan& workload) {
  if (workload.probe() != nullptr) {
    return std::nullopt;
  }
  if (workload.collective() != nullptr) {
    return RateColumn{"bus bandwidth", "busbw_GBps", "ceiling_GBps", as_gigabytes};
  }
  return RateColumn{"goodput", "goodput_Gbps", "ceiling_Gbps", as_gigabits};
}

std::vector<std::string> condition_row(const std::string& condition, const Figures& figures,
                                       const std::optional<RateColumn>& rate) {
  const auto at = [&](std::string_view path) -> const Figure& {
    return figures.at(fmt::format("{}.{}", condition, path));
  };
  std::vector<std::string> row{condition, cell(at("count"), as_count)};
  for (const char* statistic : {"mean", "p50", "p99", "max"}) {
    row.push_back(cell(at(fmt::format("time_us.{}", statistic)), as_time));
  }
  if (!rate) {
    return row;
  }
  row.push_back(cell(at(rate->path), rate->format));
  const Figure& share = at("ceiling_share");
  row.push_back(share.value ? fmt::format("{} of {}", cell(share, as_percent),
                                          cell(figures.at(rate->ceiling_path), rate->format))
                            : "-");
  return row;
}

// Why cells are empty, each reason once, and whether the sums were right.
std::string notes(const Figures& figures, const std::optional<RateColumn>& rate) {
  std::vector<std::string> lines;
  const bool paired = figures.find("slowdown.p99") != nullptr;
  const std::string stem = paired ? "slowdown." : "alone.time_us.";
  for (const std::string& path : {stem + "mean", stem + "p99", rate ? rate->ceiling_path : ""}) {
    const std::string reason = path.empty() ? "" : figures.at(path).reason;
    if (!reason.empty() && std::ranges::find(lines, "- " + reason) == lines.end()) {
      lines.push_back("- " + reason);
    }
  }
  if (const Figure* wrong = figures.find("wrong")) {
    lines.push_back(wrong->value
                        ? fmt::format("Sums: {} wrong in {}.", cell(*wrong, as_count),
                                      count_of(static_cast<std::size_t>(
                                                   figures.at("verified").value.value_or(0)),
                                               "checked iteration"))
                        : fmt::format("Sums are unchecked: {}.", wrong->reason));
  }
  std::string text;
  for (const std::string& line : lines) {
    text += paragraph(line);
  }
  return text;
}

std::string headroom(const Figures& figures, std::span<const CoreUse> cores) {
  std::string text;
  for (const auto& [name, share] :
       {std::pair{"alone", &CoreUse::alone}, {"together", &CoreUse::together}}) {
    const CoreUse busiest = cores.empty() ? CoreUse{} : std::ranges::max(cores, {}, share);
    const auto busy = busiest.*share;
    if (!busy) {
      continue;
    }
    std::string line = fmt::format("Headroom {}: the busiest core, on {}, was {} busy", name,
                                   busiest.rank, as_percent(*busy));
    if (const Figure* late = figures.find(fmt::format("{}.late_us.mean", name));
        late != nullptr && late->value) {
      line += late->value == 0
                  ? "; no burst began late"
                  : fmt::format("; bursts began {} late, at most {}", cell(*late, as_time),
                                cell(figures.at(fmt::format("{}.late_us.max", name)), as_time));
    }
    text += paragraph(line + ".");
  }
  return text;
}

std::string workload_table(const WorkloadPlan& workload, const Figures& figures) {
  const auto rate = rate_column(workload);
  Grid grid(1);
  grid.add_row(
      {"", "samples", "mean", "p50", "p99", "max", rate ? rate->title : "", rate ? "ceiling" : ""});
  grid.add_row(condition_row("alone", figures, rate));
  if (figures.find("slowdown.mean") != nullptr) {
    grid.add_row(condition_row("together", figures, rate));
    std::vector<std::string> ratios{"slowdown", ""};
    std::vector<std::string> intervals{"95% interval", ""};
    for (const char* statistic : kStatistics) {
      const Figure& slowdown = figures.at(fmt::format("slowdown.{}", statistic));
      ratios.push_back(cell(slowdown, as_ratio));
      intervals.push_back(interval_cell(slowdown, "-"));
    }
    grid.add_row(ratios);
    grid.add_row(intervals);
  }
  return fmt::format("\n{}: {}\n{}{}", workload.name, describe(workload), grid.text(),
                     notes(figures, rate));
}

// What the timeline and the ring's links add.
std::string timing_notes(const Plan& plan, const WorkloadPlan& workload,
                         const WorkloadSummary& summary) {
  std::string text;
  for (const auto& [name, link] : {std::pair{"alone", summary.slowest_link_alone},
                                   {"together", summary.slowest_link_together}}) {
    if (link) {
      text += paragraph(fmt::format(
          "Slowest link {}: {} to {}, whose messages took {}, {} as long as a quick link's.", name,
          rank_name(plan, workload.ranks[link->from]), rank_name(plan, workload.ranks[link->to]),
          as_time(link->message_ns / 1e3), as_ratio(link->ratio)));
    }
  }
  const Figure* between = summary.figures.find("between_bursts.time_us.mean");
  if (between != nullptr && between->value) {
    const auto of = [&](std::string_view path, Format format) {
      return cell(summary.figures.at(path), format);
    };
    text +=
        paragraph(fmt::format("{} samples met a burst, and took {}; {} did not, and took {}. After "
                              "a burst it was back to usual in {}, and at worst {}.",
                              of("in_burst.count", as_count), of("in_burst.time_us.mean", as_time),
                              of("between_bursts.count", as_count), cell(*between, as_time),
                              of("recovery_us.mean", as_time), of("recovery_us.max", as_time)));
  }
  return text;
}

// "12% alone, and 30% together".
std::string alone_and_together(const Figures& figures, std::string_view path, Format format) {
  const std::string alone = cell(figures.at(fmt::format("alone.{}", path)), format);
  const Figure* together = figures.find(fmt::format("together.{}", path));
  return together != nullptr
             ? fmt::format("{} alone, and {} together", alone, cell(*together, format))
             : alone;
}

// What the times mean to the job that the workload stands for.
std::string job_notes(const Figures& figures) {
  std::string text;
  const auto note = [&](std::string_view path, std::string_view subject, Format format) {
    if (figures.find(fmt::format("alone.{}", path)) != nullptr) {
      text += paragraph(fmt::format("{}: {}.", subject, alone_and_together(figures, path, format)));
    }
  };
  note("exposed_us", "Exposed communication", as_time);
  if (const Figure* ideal = figures.find("ideal_step_us"); ideal != nullptr && ideal->value) {
    note("ideal_ratio", "Against the ideal step of " + cell(*ideal, as_time), as_ratio);
  }
  if (const Figure* lost = figures.find("mfu_lost"); lost != nullptr && lost->value) {
    const bool has_interval = lost->interval && lost->bound == Figure::Bound::exact;
    text += paragraph(fmt::format(
        "MFU lost: {} of what it was alone{}.", cell(*lost, as_percent),
        has_interval ? fmt::format(" (95% interval {} to {})", as_percent(lost->interval->low),
                                   as_percent(lost->interval->high))
                     : ""));
  }
  note("starved_share", "Time that trainers would starve", format_share);
  note("spilled_share", "Bytes that overflowed the staging buffer", format_share);
  return text;
}

// Shows which class the fabric drops first. Empty if it dropped nothing.
std::string drops_text(const Summary& summary) {
  Grid grid(2);
  grid.add_row({"", "class", "priority", "discards alone", "together", "sent again together"});
  bool dropped = false;
  for (std::size_t index = 0; index < summary.workloads.size(); ++index) {
    const WorkloadPlan& workload = summary.run.plan.workloads[index];
    const Figures& figures = summary.workloads[index].figures;
    const Figure* discards = figures.find("together.counters.discards");
    if (discards == nullptr) {
      return {};
    }
    const Figure& again = figures.at(workload.uses_rdma() ? "together.counters.retries"
                                                          : "together.counters.resent_share");
    dropped |= discards->value > 0;
    grid.add_row({workload.name, format_dscp(workload.dscp), cell(figures.at("priority"), as_count),
                  cell(figures.at("alone.counters.discards"), as_count), cell(*discards, as_count),
                  cell(again, workload.uses_rdma() ? as_count : format_share)});
  }
  return dropped ? "\nDrops by class\n" + grid.text() : "";
}

std::string clocks_text(const Summary& summary) {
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
  return "\n" +
         paragraph(fmt::format("Clocks: every host is on one timeline to within {}. Completions "
                               "were timed by {}.",
                               format_time(error),
                               used.empty() ? "the hosts" : "the NICs for " + list_briefly(used)),
                   0);
}

std::string checks_text(const Summary& summary) {
  std::string text = summary.checks.empty() ? "" : "\nChecks\n";
  for (const auto& [check, figure, judgement] : summary.checks) {
    const bool ratio = figure.kind == Figure::Kind::slowdown;
    std::string measured = figure.value
                               ? "measured " + cell(figure, ratio ? format_significant : as_number)
                               : "not measured";
    if (figure.interval) {
      measured += ", interval " + interval_cell(figure, " to ");
    }
    text +=
        fmt::format("  {:<12}  {}  ({})\n", name_of(judgement.verdict), printable(check), measured);
    text += judgement.reason.empty() ? "" : paragraph(judgement.reason, 16);
  }
  return text;
}

}  // namespace

std::string slowdown_text(const Figure& slowdown) {
  return cell(slowdown, as_ratio) +
         (slowdown.interval ? fmt::format(" ({})", interval_cell(slowdown, "-")) : "");
}

std::string summary_to_text(const Summary& summary) {
  const Plan& plan = summary.run.plan;
  std::string headlines;
  std::string tables;
  for (std::size_t index = 0; index < plan.workloads.size(); ++index) {
    const WorkloadSummary& own = summary.workloads[index];
    const Figures& figures = own.figures;
    if (const Figure* slowdown = figures.find("slowdown.mean")) {
      headlines += headline(plan, plan.workloads[index], *slowdown);
    }
    tables += workload_table(plan.workloads[index], figures) + job_notes(figures) +
              timing_notes(plan, plan.workloads[index], own) + headroom(figures, own.cores);
  }
  const std::string causes = drops_text(summary) + troubled_ports_text(summary.ports) +
                             clocks_text(summary) + findings_text(summary.findings) +
                             list_text("Missing evidence", summary.missing_evidence) +
                             list_text("Warnings", summary.run.warnings);
  return fmt::format("{}{}{}{}{}{}\nVerdict: {}{}\n", heading(summary),
                     headlines.empty() ? "" : "\n", headlines, tables, causes, checks_text(summary),
                     name_of(summary.verdict),
                     summary.verdict == Verdict::none ? " (the scenario has no checks)" : "");
}

}  // namespace crosstalk::analysis
