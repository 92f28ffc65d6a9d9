#include "analysis/report/text/workload_text.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/format/quantity.h"
#include "analysis/metrics/metric_text.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

struct RateColumn {
  std::string title;
  std::string path;
  std::string ceiling_path;
  Unit unit;
};

std::optional<RateColumn> rate_column(const WorkloadPlan& workload) {
  using Column = std::optional<RateColumn>;
  return workload.visit(
      [](const CollectiveSpec& spec) -> Column {
        return RateColumn{spec.job ? "busiest NIC" : "bus bandwidth", "busbw_GBps", "ceiling_GBps",
                          Unit::gigabytes};
      },
      [](const ShuffleSpec&) -> Column {
        return RateColumn{"goodput", "goodput_Gbps", "ceiling_Gbps", Unit::gigabits};
      },
      [](const ProbeSpec&) -> Column { return std::nullopt; });
}

std::vector<std::string> phase_row(const std::string& phase, const Metrics& metrics,
                                   const std::optional<RateColumn>& rate) {
  const auto at = [&](std::string_view path) -> const Metric& {
    return metrics.at(fmt::format("{}.{}", phase, path));
  };
  std::vector<std::string> row{phase, cell(at("count"), Unit::count)};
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

// Says why cells of the table show "-", giving each reason once.
void add_empty_cell_notes(const Metrics& metrics, const std::optional<RateColumn>& rate,
                          bool explain_p99, Sentences& notes) {
  const bool ran_together = metrics.find("slowdown.p99") != nullptr;
  const std::string prefix = ran_together ? "slowdown." : "alone.time_us.";
  for (const std::string& path :
       {prefix + "mean", explain_p99 ? prefix + "p99" : "", rate ? rate->ceiling_path : ""}) {
    const std::string reason = path.empty() ? "" : metrics.at(path).reason;
    if (!reason.empty() && std::ranges::find(notes, "- " + reason) == notes.end()) {
      notes.push_back("- " + reason);
    }
  }
}

void add_verification_note(const Metrics& metrics, Sentences& notes) {
  if (const Metric* wrong = metrics.find("wrong")) {
    notes.push_back(wrong->value
                        ? fmt::format("Data check: {} wrong {} in {}.", cell(*wrong, Unit::count),
                                      wrong->value == 1 ? "element" : "elements",
                                      count_of(static_cast<std::size_t>(
                                                   metrics.at("verified").value.value_or(0)),
                                               "verified iteration"))
                        : fmt::format("Data check: not done ({}).", wrong->reason));
  }
}

void add_headroom_notes(const Metrics& metrics, std::span<const CoreUse> cores, Sentences& notes) {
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
              ? "; no burst started late"
              : fmt::format("; bursts started {} late on average, and at most {}",
                            cell(*late, Unit::micros),
                            cell(metrics.at(fmt::format("{}.late_us.max", name)), Unit::micros));
    }
    notes.push_back(line + ".");
  }
}

// Names the ring's slowest link, and compares the samples during and between bursts.
void add_timing_notes(const Plan& plan, const WorkloadPlan& workload,
                      const WorkloadSummary& summary, Sentences& notes) {
  for (const auto& [name, link] : {std::pair{"alone", summary.slowest_link_alone},
                                   {"together", summary.slowest_link_together}}) {
    if (link) {
      notes.push_back(fmt::format(
          "Slowest link {}: {} to {}, whose messages took {}, {} as long as on a fast link.", name,
          rank_name(plan, workload.ranks[link->from]), rank_name(plan, workload.ranks[link->to]),
          quantity_text(link->message_ns / 1e3, Unit::micros),
          quantity_text(link->ratio, Unit::ratio)));
    }
  }
  const Metric* between = summary.metrics.find("between_bursts.time_us.mean");
  if (between != nullptr && between->value) {
    const auto cell_at = [&](std::string_view path, Unit unit) {
      return cell(summary.metrics.at(path), unit);
    };
    notes.push_back(fmt::format(
        "Bursts: {} samples overlapped a burst and took {} on average; {} did not, and took {}. "
        "After a burst, times returned to normal in {} on average, and in {} at worst.",
        cell_at("in_burst.count", Unit::count), cell_at("in_burst.time_us.mean", Unit::micros),
        cell_at("between_bursts.count", Unit::count), cell(*between, Unit::micros),
        cell_at("recovery_us.mean", Unit::micros), cell_at("recovery_us.max", Unit::micros)));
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

// Says what the times would mean for the real job that the workload models.
void add_job_notes(const Metrics& metrics, Sentences& notes) {
  const auto note = [&](std::string_view path, std::string_view subject, Unit unit) {
    if (metrics.find(fmt::format("alone.{}", path)) != nullptr) {
      notes.push_back(fmt::format("{}: {}.", subject, alone_and_together(metrics, path, unit)));
    }
  };
  const Metric* bubble = metrics.find("bubble_us");
  note("exposed_us",
       bubble != nullptr && bubble->value > 0
           ? fmt::format("Exposed communication (step time beyond compute and a bubble of {})",
                         cell(*bubble, Unit::micros))
           : "Exposed communication (step time beyond compute)",
       Unit::micros);
  for (const std::string_view kind : kEnumNames<TrafficKind>) {
    const std::string path = fmt::format("exposed.{}_us", kind);
    const auto is_exposed = [&](const char* phase) {
      const Metric* time = metrics.find(phase + path);
      return time != nullptr && time->value > 0;
    };
    if (is_exposed("alone.") || is_exposed("together.")) {
      note(path, fmt::format("Exposed {} traffic", kind), Unit::micros);
    }
  }
  if (const Metric* lost = metrics.find("lost_per_burst_us"); lost != nullptr && lost->value) {
    notes.push_back(
        fmt::format("Time lost to each rare burst: {}. The mean slowdown spreads that over the "
                    "burst's period; the "
                    "other figures are those of a phase with one burst.",
                    cell(*lost, Unit::micros)));
  }
  if (const Metric* ideal = metrics.find("ideal_step_us"); ideal != nullptr && ideal->value) {
    note("ideal_ratio", "Step time relative to the ideal of " + cell(*ideal, Unit::micros),
         Unit::ratio);
  }
  if (const Metric* lost = metrics.find("mfu_lost"); lost != nullptr && lost->value) {
    const bool has_interval = lost->interval && lost->bound == Metric::Bound::exact;
    notes.push_back(fmt::format(
        "MFU (model FLOPs utilisation) lost: {} of its value alone{}.", cell(*lost, Unit::share),
        has_interval ? fmt::format(" (95% interval {} to {})",
                                   quantity_text(lost->interval->low, Unit::share),
                                   quantity_text(lost->interval->high, Unit::share))
                     : ""));
  }
  note("starved_share", "Time that trainers would wait for data", Unit::share);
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
                            "The busiest link carried {} the load that it would under even "
                            "spraying, and {} in the worst round.",
                            cell(ratio, Unit::ratio),
                            cell(metrics.at("uplinks.busiest_ratio.max"), Unit::ratio))
                      : fmt::format("How evenly they are spread is unknown: {}.", ratio.reason);
  if (const Metric& held = metrics.at("uplinks.steering_held"); ratio.value) {
    note += held.value
                ? " The switches' counters agree."
                : fmt::format(" This could not be checked against the switches' counters: {}.",
                              held.reason);
  }
  if (const Metric& time = metrics.at("uplinks.ideal_ratio"); time.value) {
    note += fmt::format(" Alone it took {} the ideal time of {}.", cell(time, Unit::ratio),
                        cell(metrics.at("uplinks.ideal_us"), Unit::micros));
  }
  notes.push_back(note);
}

}  // namespace

Table workload_table(const WorkloadPlan& workload, const Metrics& metrics) {
  const auto rate = rate_column(workload);
  Table table(1);
  table.add_row({"", "samples", "mean", "p50", "p99", "max", rate ? rate->title : "",
                 rate ? "share of ceiling" : ""});
  table.add_row(phase_row("alone", metrics, rate));
  if (metrics.find("slowdown.mean") != nullptr) {
    table.add_row(phase_row("together", metrics, rate));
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
                         const WorkloadSummary& summary, NoteOptions options) {
  Sentences notes;
  add_empty_cell_notes(summary.metrics, rate_column(workload), options.p99_samples, notes);
  add_verification_note(summary.metrics, notes);
  if (workload.has_ring_per_rail() && workload.rails > 1) {
    notes.emplace_back("These times are those of the slowest rail in each phase.");
  }
  add_job_notes(summary.metrics, notes);
  add_uplink_notes(plan, summary.metrics, notes);
  add_timing_notes(plan, workload, summary, notes);
  if (options.headroom) {
    add_headroom_notes(summary.metrics, summary.cores, notes);
  }
  return notes;
}

std::optional<Table> rails_table(const WorkloadPlan& workload, const Metrics& metrics) {
  if (!workload.has_ring_per_rail()) {
    return std::nullopt;
  }
  const bool ran_together = metrics.find("slowdown.mean") != nullptr;
  Table table(2);
  table.add_row({"rail", "NIC", "mean alone", "bus bandwidth", "share of ceiling",
                 ran_together ? "mean together" : "",
                 ran_together ? "slowdown (95% interval)" : ""});
  for (std::uint32_t rail = 0; rail < workload.rails; ++rail) {
    const auto at = [&](std::string_view path) -> const Metric& {
      return metrics.at(fmt::format("rails.{}.{}", rail, path));
    };
    const auto first = std::ranges::find(workload.ranks, rail, &Rank::rail);
    table.add_row({std::to_string(rail), first == workload.ranks.end() ? "down" : first->nic,
                   cell(at("alone.time_us.mean"), Unit::micros),
                   cell(at("alone.busbw_GBps"), Unit::gigabytes),
                   cell(at("alone.ceiling_share"), Unit::share),
                   ran_together ? cell(at("together.time_us.mean"), Unit::micros) : "",
                   ran_together ? slowdown_text(at("slowdown.mean")) : ""});
  }
  return table;
}

std::optional<Table> worst_uplinks(const Plan& plan, const WorkloadSummary& summary) {
  const Metric* ratio = summary.metrics.find("uplinks.busiest_ratio.max");
  return ratio != nullptr && ratio->value ? uplink_table(plan.topology, summary.uplinks.worst)
                                          : std::nullopt;
}

std::string uplinks_title(const WorkloadPlan& workload, const WorkloadSummary& summary) {
  return fmt::format("Uplink load of one iteration of {}, in its least balanced round (round {})",
                     workload.name, summary.uplinks.worst_round + 1);
}

}  // namespace crosstalk::analysis
