#include "analysis/comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "analysis/line_diff.h"
#include "analysis/prose.h"
#include "core/description.h"
#include "core/text.h"

namespace crosstalk::analysis {
namespace {

using Bound = Figure::Bound;

constexpr double kFalseAlarms = 0.05;

void decide(ComparedFigure& figure, const Estimate& ratio, double p_value, double margin) {
  const auto is_small = [&](double change) { return std::max(change, 1 / change) <= 1 + margin; };
  const Interval interval = ratio.interval.value_or(Interval{});
  const bool rose = ratio.value > 1;
  // A bound cannot undo a change that it would only make larger.
  const bool bounds_agree = figure.after.bound != (rose ? Bound::at_most : Bound::at_least) &&
                            figure.before.bound != (rose ? Bound::at_least : Bound::at_most);
  const bool exact = figure.before.bound == Bound::exact && figure.after.bound == Bound::exact;
  if (exact && is_small(interval.low) && is_small(interval.high)) {
    figure.change = Change::same;
  } else if (bounds_agree && p_value < kFalseAlarms && !is_small(ratio.value)) {
    figure.change = rose == figure.higher_is_better() ? Change::better : Change::worse;
  } else {
    figure.reason = exact ? "the rounds vary too much to tell; more rounds would decide"
                          : "samples did not finish, so it is only a bound";
  }
}

// The worst of those that decide, of the ones that could be tested.
Change overall(std::span<const ComparedFigure> figures) {
  std::optional<Change> worst;
  for (const ComparedFigure& figure : figures) {
    if (figure.decides && figure.p_value) {
      worst = std::max(worst.value_or(figure.change), figure.change);
    }
  }
  return worst.value_or(Change::inconclusive);
}

// The figure behind the verdict; then, for each other subject, the first that changed.
Sentences reasons_for(const Comparison& comparison) {
  Sentences reasons;
  std::set<std::string> told;
  const auto tell = [&](const auto& is_telling) {
    for (const ComparedFigure& figure : comparison.figures) {
      if (is_telling(figure) && told.insert(figure.subject).second) {
        reasons.push_back(sentence_about(figure));
      }
    }
  };
  const auto chief = std::ranges::find_if(comparison.figures, [&](const ComparedFigure& each) {
    return each.decides && each.change == comparison.verdict;
  });
  if (chief != comparison.figures.end()) {
    tell([&](const ComparedFigure& each) { return &each == &*chief; });
  }
  tell([](const ComparedFigure& each) { return each.change >= Change::better; });
  tell([](const ComparedFigure& each) { return each.path == "together.time_us.mean"; });
  if (reasons.empty()) {
    reasons.emplace_back("The two have no figure of a collective in common.");
  }
  return reasons;
}

// By the files' names; but one file on each side is a pair, whatever they are called.
void compare_attachments(std::span<const NamedText> before, std::span<const NamedText> after,
                         Comparison& comparison) {
  const bool one_each = before.size() == 1 && after.size() == 1;
  std::map<std::string, std::array<const NamedText*, 2>> pairs;
  for (std::size_t side = 0; const std::span<const NamedText> files : {before, after}) {
    for (const NamedText& file : files) {
      pairs[one_each ? "" : file.name].at(side) = &file;
    }
    ++side;
  }
  for (const auto& [name, files] : pairs) {
    const auto [first, second] = files;
    if (first == nullptr || second == nullptr) {
      comparison.differences.push_back(
          {"attachment", {}, first != nullptr ? name : "", second != nullptr ? name : ""});
    } else {
      comparison.attachments.push_back(
          {first->name == second->name ? first->name : first->name + " and " + second->name,
           changed_lines(first->text, second->text)});
    }
  }
}

void warn_if(bool applies, std::string_view warning, Comparison& comparison) {
  if (applies) {
    comparison.warnings.emplace_back(warning);
  }
}

constexpr std::string_view kOneIsEmulated = "one is emulated, and the other is not";

// What a sample is. If that differs, its times mean different things.
std::string work_of(const WorkloadPlan& workload) {
  const std::string stem = fmt::format("{} {}", kind_name(workload), workload.ranks.size());
  if (const CollectiveSpec* spec = workload.collective()) {
    return fmt::format("{} {} {} {}", stem, spec->is_fsdp() ? "fsdp" : name_of(spec->op),
                       spec->size, spec->step.value_or(TrainingStep{}).compute.count());
  }
  const ShuffleSpec* spec = workload.shuffle();
  return spec != nullptr ? fmt::format("{} {}", stem, spec->burst) : stem;
}

std::vector<ComparedFigure> figures_to_compare() {
  std::vector<ComparedFigure> all;
  for (const std::string_view condition : {"together", "alone"}) {
    const auto add = [&](std::string_view path, std::string_view title, Unit unit) {
      all.push_back({.path = fmt::format("{}.{}", condition, path),
                     .title = fmt::format("{} {}", title, condition),
                     .unit = unit});
    };
    for (const Statistic& each : kStatistics) {
      add(fmt::format("time_us.{}", each.name), fmt::format("{} time", each.name), Unit::micros);
    }
    add("busbw_GBps", "bus bandwidth", Unit::gigabytes);
    add("goodput_Gbps", "goodput", Unit::gigabits);
  }
  for (const Statistic& each : kStatistics) {
    all.push_back({.path = fmt::format("slowdown.{}", each.name),
                   .title = fmt::format("{} slowdown", each.name),
                   .unit = Unit::ratio});
  }
  all.push_back(
      {.path = "slowdown.in_burst", .title = "slowdown during bursts", .unit = Unit::ratio});
  return all;
}

// Where every sample met a burst, the slowdown during bursts only repeats the mean.
bool has_time_between_bursts(const WorkloadSummary& workload) {
  return workload.figures.at("between_bursts.count").value > 0;
}

void add_workload(const ComparedFigure& common, const WorkloadSummary& before,
                  const WorkloadSummary& after, Comparison& comparison) {
  for (ComparedFigure figure : figures_to_compare()) {
    const Figure* first = before.figures.find(figure.path);
    const Figure* second = after.figures.find(figure.path);
    if (first == nullptr || second == nullptr || (!first->value && !second->value)) {
      continue;
    }
    figure.info = before.figures.entry(figure.path)->info;
    if (figure.info.needs_burst_times && !has_time_between_bursts(before) &&
        !has_time_between_bursts(after)) {
      continue;
    }
    figure.subject = common.subject;
    figure.decides = common.decides;
    figure.before = *first;
    figure.after = *second;
    figure.rounds_before = before.spread.rounds_of(figure.path);
    figure.rounds_after = after.spread.rounds_of(figure.path);
    figure.reason = common.reason;
    if (!first->value || !second->value) {
      figure.reason = first->value ? "after, " + second->reason : "before, " + first->reason;
    }
    comparison.figures.push_back(std::move(figure));
  }
  comparison.charts.push_back(
      tail_chart(common.subject, {tail_line("together, after", after.spread.together),
                                  tail_line("together, before", before.spread.together),
                                  tail_line("alone, after", after.spread.alone),
                                  tail_line("alone, before", before.spread.alone)}));
}

void add_workloads(const Summary& before, const Summary& after, Comparison& comparison) {
  const std::vector<WorkloadPlan>& firsts = before.run.plan.workloads;
  const std::vector<WorkloadPlan>& seconds = after.run.plan.workloads;
  const auto is_collective = [](const WorkloadPlan& each) { return each.collective() != nullptr; };
  for (std::size_t index = 0; index < firsts.size(); ++index) {
    const WorkloadPlan& first = firsts[index];
    const auto second = std::ranges::find(seconds, first.name, &WorkloadPlan::name);
    if (second == seconds.end()) {
      comparison.warnings.push_back(fmt::format("only the first run has {}", first.name));
      continue;
    }
    ComparedFigure common{
        .subject = first.name,
        .decides = is_collective(first) || std::ranges::none_of(firsts, is_collective)};
    if (work_of(first) != work_of(*second)) {
      common.reason = "the two runs gave it different work";
      comparison.warnings.push_back(
          fmt::format("{} was {}; and then {}", first.name, describe(first), describe(*second)));
    }
    add_workload(common, before.workloads[index], after.workloads[second - seconds.begin()],
                 comparison);
  }
  for (const WorkloadPlan& second : seconds) {
    warn_if(std::ranges::count(firsts, second.name, &WorkloadPlan::name) == 0,
            fmt::format("only the second run has {}", second.name), comparison);
  }
}

// A slowdown also rises when the time alone falls, which is no harm.
void discount_moved_baselines(std::span<ComparedFigure> figures) {
  std::set<std::string> moved;
  for (const ComparedFigure& figure : figures) {
    if (figure.info.phase == PhaseKind::alone && figure.change >= Change::better) {
      moved.insert(figure.subject);
    }
  }
  for (ComparedFigure& figure : figures) {
    figure.decides &= figure.unit != Unit::ratio || !moved.contains(figure.subject);
  }
}

std::set<std::string> host_names(const Plan& plan) {
  std::set<std::string> names;
  for (const Host& host : plan.hosts) {
    names.insert(host.name);
  }
  return names;
}

Comparison::Side side_of(const Summary& summary) {
  const RunHeader& run = summary.run;
  return {"", run.plan.name, run.started_at, run.note, summary.verdict, summary.findings};
}

Comparison::Side side_of(const Acceptance& acceptance) {
  return {"",
          "acceptance",
          acceptance.started_at,
          acceptance.note,
          acceptance.verdict(),
          acceptance.findings};
}

// The median of its outcomes; and all of their rounds.
std::pair<Figure, std::vector<double>> pool(std::span<const Outcome* const> outcomes) {
  std::vector<Weighted> values;
  std::vector<double> rounds;
  bool whole = true;
  for (const Outcome* outcome : outcomes) {
    if (const auto value = outcome->value) {
      values.push_back({*value});
    }
    whole &= !outcome->rounds.empty();
    std::ranges::copy(outcome->rounds, std::back_inserter(rounds));
  }
  return {values.empty() ? Figure{} : Figure{quantile(values, 0.5)},
          whole ? rounds : std::vector<double>{}};
}

// One bad link among hundreds hardly moves a mean, and yet each fault has been retested.
void follow_faults(const Acceptance& before, const Acceptance& after, Comparison& comparison) {
  const auto only_in = [](const Acceptance& one, const Acceptance& other) {
    std::vector<std::string> titles;
    for (const Finding& finding : one.findings) {
      if (std::ranges::none_of(other.findings, [&](const Finding& each) {
            return each.where == finding.where &&
                   (each.code == finding.code || !each.where.empty());
          })) {
        titles.push_back(title_of(finding));
      }
    }
    return titles;
  };
  const auto settle = [&](Change change, std::string reason) {
    comparison.verdict = std::max(comparison.verdict, change);
    comparison.reasons.insert(comparison.reasons.begin(), std::move(reason));
  };
  // A test that was not repeated mends nothing.
  if (const auto gone = only_in(before, after); !gone.empty() && comparison.warnings.empty()) {
    settle(Change::better, fmt::format("No longer found: {}.", list_briefly(gone)));
  }
  if (const auto come = only_in(after, before); !come.empty()) {
    settle(Change::worse, fmt::format("Newly found: {}.", list_briefly(come)));
  }
}

std::vector<std::string> stage_names(const Acceptance& acceptance) {
  std::vector<std::string> names;
  std::ranges::transform(acceptance.stages, std::back_inserter(names), &Stage::name);
  return names;
}

}  // namespace

std::string_view name_of(Change change) {
  constexpr std::array kNames{"same", "inconclusive", "better", "worse"};
  return kNames.at(static_cast<std::size_t>(change));
}

void judge_changes(std::span<ComparedFigure> figures, double margin) {
  std::vector<std::pair<ComparedFigure*, Estimate>> tested;
  std::vector<double> p_values;
  for (ComparedFigure& figure : figures) {
    const std::size_t rounds = std::min(figure.rounds_before.size(), figure.rounds_after.size());
    if (figure.reason.empty() && rounds < kLeastRoundsForInterval) {
      figure.reason = fmt::format("it needs a value in each of {} rounds or more, on both sides",
                                  kLeastRoundsForInterval);
      if (const Statistic* statistic = figure.info.statistic;
          statistic != nullptr && statistic->least_samples_per_phase > 1) {
        figure.reason +=
            fmt::format(", and so {} samples in a phase", statistic->least_samples_per_phase);
      }
    }
    if (figure.reason.empty()) {
      const Contrast found = contrast(figure.rounds_before, figure.rounds_after);
      tested.emplace_back(&figure, found.ratio);
      p_values.push_back(found.p_value);
    }
  }
  for (std::size_t index = 0; const double p_value : holm_adjusted(p_values)) {
    const auto& [figure, ratio] = tested[index++];
    figure->p_value = p_value;
    const bool exact = figure->before.bound == Bound::exact && figure->after.bound == Bound::exact;
    figure->ratio = exact ? ratio : Estimate{ratio.value};
    decide(*figure, ratio, p_value, margin);
  }
}

Comparison compare(const Summary& before, const Summary& after, double margin) {
  const Plan& first = before.run.plan;
  const Plan& second = after.run.plan;
  Comparison comparison{side_of(before), side_of(after), margin,
                        is_emulated(first) || is_emulated(second)};
  warn_if(is_emulated(first) != is_emulated(second), kOneIsEmulated, comparison);
  warn_if(host_names(first) != host_names(second), "they ran on different hosts", comparison);
  for (const auto& [which, summary] : {std::pair{"first", &before}, {"second", &after}}) {
    const auto has = [summary = summary](FindingCode code) {
      return std::ranges::count(summary->findings, code, &Finding::code) > 0;
    };
    warn_if(!summary->complete(),
            fmt::format("the {} run is partial, {}", which, shortfall_of(*summary)), comparison);
    warn_if(has(FindingCode::generator_limited),
            fmt::format("in the {} run the hosts, not the fabric, set some rate", which),
            comparison);
    warn_if(has(FindingCode::wrong_sum), fmt::format("in the {} run, sums came out wrong", which),
            comparison);
  }
  add_workloads(before, after, comparison);
  judge_changes(comparison.figures, margin);
  discount_moved_baselines(comparison.figures);
  comparison.verdict = overall(comparison.figures);
  comparison.reasons = reasons_for(comparison);
  comparison.differences = differences_between(facts_of(before), facts_of(after));
  compare_attachments(before.run.attachments, after.run.attachments, comparison);
  return comparison;
}

Comparison compare(const Acceptance& before, const Acceptance& after, double margin) {
  Comparison comparison{side_of(before), side_of(after), margin, before.emulated || after.emulated};
  warn_if(before.emulated != after.emulated, kOneIsEmulated, comparison);
  warn_if(!std::ranges::includes(std::set(after.nics.begin(), after.nics.end()),
                                 std::set(before.nics.begin(), before.nics.end())),
          "the second leaves out some NICs of the first", comparison);
  warn_if(before.transport != after.transport || before.quick != after.quick ||
              before.profile != after.profile || stage_names(before) != stage_names(after),
          "their transports, stages, lengths or profiles differ", comparison);
  warn_if(before.state != RunState::complete || after.state != RunState::complete, "one is partial",
          comparison);
  const auto seconds = after.by_title();
  for (const std::vector<const Outcome*>& outcomes : before.by_title()) {
    const Outcome& first = *outcomes.front();
    const auto second = std::ranges::find(seconds, first.title(),
                                          [](const auto& each) { return each.front()->title(); });
    if (second == seconds.end()) {
      continue;
    }
    const Unit unit = info_of(first.test).unit;
    ComparedFigure figure{first.title(), std::string(info_of(first.test).code),
                          unit == Unit::share ? "share of the ceiling" : "time", unit,
                          first.test >= Exam::all_reduce};
    figure.names_itself = true;
    std::tie(figure.before, figure.rounds_before) = pool(outcomes);
    std::tie(figure.after, figure.rounds_after) = pool(*second);
    comparison.figures.push_back(std::move(figure));
  }
  judge_changes(comparison.figures, margin);
  comparison.verdict = overall(comparison.figures);
  comparison.reasons = reasons_for(comparison);
  follow_faults(before, after, comparison);
  comparison.differences = differences_between(before.facts, after.facts);
  if (before.classes != after.classes) {
    comparison.differences.push_back(
        {"classes", {}, join(before.classes, "; "), join(after.classes, "; ")});
  }
  compare_attachments(before.attachments, after.attachments, comparison);
  return comparison;
}

}  // namespace crosstalk::analysis
