#include "analysis/studies/accept/acceptance.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "analysis/findings/finding_text.h"
#include "analysis/format/text_format.h"
#include "analysis/metrics/metric_text.h"
#include "analysis/studies/accept/finding_changes.h"
#include "analysis/studies/accept/link_coverage.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

std::string stages_with(const Acceptance& acceptance, Verdict verdict) {
  std::vector<std::string> names;
  for (const StageResult& stage : acceptance.stages) {
    if (stage.verdict == verdict) {
      names.push_back(stage.name);
      if (!stage.left_out.empty() && verdict != Verdict::none) {
        names.back() += fmt::format(" (without {})", count_of(stage.left_out.size(), "NIC"));
      }
    }
  }
  return join(names, ", ");
}

// Explains the first few findings. The list of findings has them all, with their evidence.
void add_causes(const Acceptance& acceptance, Sentences& reasons) {
  const std::span<const Finding> findings = acceptance.findings;
  const LinkIndex links(acceptance.fabric);
  constexpr std::size_t kMaxCauses = 3;
  for (const Finding& finding : findings.first(std::min(findings.size(), kMaxCauses))) {
    reasons.push_back(fmt::format("Cause: {}.", title_in_words(finding)));
    if (const Sentences places = links.describe_links_of(finding); !places.empty()) {
      reasons.push_back(fmt::format("Where: {}.", join(places, "; ")));
    }
    reasons.push_back(fmt::format("What to do: {}.", finding.advice));
  }
  if (findings.size() > kMaxCauses) {
    reasons.push_back(fmt::format("See Findings for all {} causes.", findings.size()));
  }
}

// Stages that left out the same NICs share a sentence.
void add_left_out(const Acceptance& acceptance, Sentences& sentences) {
  std::map<std::vector<std::string>, std::vector<std::string>> stages_by_nics;
  for (const StageResult& stage : acceptance.stages) {
    if (!stage.left_out.empty()) {
      stages_by_nics[stage.left_out].push_back(stage.name);
    }
  }
  for (const auto& [nics, stages] : stages_by_nics) {
    sentences.push_back(fmt::format("Left out of {}, after failing earlier: {}.",
                                    join(stages, ", "), list_briefly(nics)));
  }
}

void add_outcome_rows(const std::string& title, std::vector<const TestResult*> outcomes,
                      Table& table) {
  const TestResult& first = *outcomes.front();
  const Unit unit = info_of(first.test).unit;
  const std::string passed =
      first.limit ? fmt::format("{} of {}",
                                std::ranges::count(outcomes, Verdict::pass, &TestResult::verdict),
                                outcomes.size())
                  : "-";
  const TestResult* median = median_result(outcomes);
  if (median == nullptr) {
    table.add_row({title, "-", "-", "-", "-", cell({first.limit}, unit), passed});
    return;
  }
  std::erase_if(outcomes, [](const TestResult* each) { return !each->value; });
  const TestResult& worst = *std::ranges::min(outcomes, {}, [&](const TestResult* each) {
    return each->value.value_or(0) * (unit == Unit::share ? 1 : -1);
  });
  const std::string where =
      worst.nics.size() <= 2
          ? join(worst.nics, ", ")
          : fmt::format("{} and {} more", worst.nics.front(), worst.nics.size() - 1);
  table.add_row({title, printable(where), cell({worst.value}, unit), cell({median->value}, unit),
                 cell({median->gigabits}, Unit::gigabits), cell({worst.limit}, unit), passed});
  if (!worst.via.empty()) {
    table.add_row({"", "via " + printable(join(worst.via, ", "))});
  }
}

// TCP has a row of its own, because it does worst on the ports where RoCE does best.
void add_tcp_share_rows(std::span<const TestResult* const> outcomes, Table& table) {
  std::vector<TestResult> shares;
  for (const TestResult* outcome : outcomes) {
    if (outcome->tcp_share) {
      shares.push_back({.test = outcome->test, .nics = outcome->nics, .value = outcome->tcp_share});
    }
  }
  std::vector<const TestResult*> pointers;
  pointers.reserve(shares.size());
  for (const TestResult& share : shares) {
    pointers.push_back(&share);
  }
  if (!pointers.empty()) {
    add_outcome_rows("  TCP's share beside it", std::move(pointers), table);
  }
}

}  // namespace

const TestResult* median_result(std::span<const TestResult* const> results) {
  std::vector<const TestResult*> measured;
  std::ranges::copy_if(results, std::back_inserter(measured),
                       [](const TestResult* each) { return each->value.has_value(); });
  std::ranges::stable_sort(measured, {},
                           [](const TestResult* each) { return each->value.value_or(0); });
  return measured.empty() ? nullptr : measured[(measured.size() - 1) / 2];
}

std::string TestResult::path_text() const {
  return list_briefly(nics) + (via.empty() ? "" : " via " + join(via, ", "));
}

std::string TestResult::title() const {
  const std::string name(info_of(test).title);
  return test == TestKind::all_reduce ? name + " of " + format_size(size) : name;
}

std::string TestResult::text() const {
  const Unit unit = info_of(test).unit;
  if (!value) {
    return "not measured";
  }
  std::string text = quantity_text(*value, unit);
  if (gigabits) {
    text += fmt::format(" of the ceiling ({})", quantity_text(*gigabits, Unit::gigabits));
  }
  return text + (limit ? ", where the limit is " + quantity_text(*limit, unit) : "") +
         (tcp_share ? ", and TCP got " + quantity_text(*tcp_share, Unit::share) : "");
}

std::string StageResult::full_note() const {
  if (left_out.empty()) {
    return note;
  }
  return fmt::format("{}{}left out: {}", note, note.empty() ? "" : "; ", list_briefly(left_out));
}

bool Acceptance::any_stage_ran() const {
  return std::ranges::any_of(
      stages, [](const StageResult& stage) { return stage.verdict != Verdict::none; });
}

Verdict Acceptance::verdict() const {
  Verdict worst = findings.empty() ? Verdict::none : Verdict::fail;
  for (const StageResult& stage : stages) {
    worst = std::max(worst, stage.verdict);
  }
  const bool finished = state == RunState::complete && any_stage_ran();
  return finished ? worst : std::max(worst, Verdict::inconclusive);
}

std::vector<std::vector<const TestResult*>> Acceptance::results_by_title() const {
  std::vector<std::vector<const TestResult*>> groups;
  std::map<std::string, std::size_t> group_indexes;
  for (const StageResult& stage : stages) {
    for (const TestResult& outcome : stage.outcomes) {
      const std::size_t index =
          group_indexes.try_emplace(outcome.title(), groups.size()).first->second;
      groups.resize(group_indexes.size());
      groups[index].push_back(&outcome);
    }
  }
  return groups;
}

std::string extent_of(const Acceptance& acceptance) {
  return fmt::format("{} over {}{}", count_of(acceptance.nics.size(), "NIC"),
                     acceptance.transport == "rdma" ? "RDMA" : "kernel TCP",
                     acceptance.quick ? ", with --quick" : "");
}

Sentences qualifications_of(const Acceptance& acceptance) {
  Sentences sentences;
  if (const auto coverage = link_coverage_of(acceptance.fabric)) {
    sentences.push_back(coverage->text() + ".");
  }
  if (const auto ratio = acceptance.fabric.oversubscription) {
    sentences.push_back(fmt::format("The fabric's oversubscription is {:.3g}:1.", *ratio));
  }
  add_left_out(acceptance, sentences);
  for (const std::string& remark : acceptance.remarks) {
    sentences.push_back("Remark: " + remark + (remark.ends_with('.') ? "" : "."));
  }
  std::ranges::move(earlier_test_sentences(acceptance), std::back_inserter(sentences));
  return sentences;
}

Sentences outcome_sentences(const Acceptance& acceptance) {
  Sentences reasons;
  if (acceptance.state != RunState::complete) {
    reasons.push_back(fmt::format("The test did not finish: {}.", acceptance.reason));
  }
  if (acceptance.verdict() == Verdict::pass) {
    reasons.emplace_back("The fabric met every limit that was tested.");
  }
  std::ranges::move(qualifications_of(acceptance), std::back_inserter(reasons));
  for (const StageResult& stage : acceptance.stages) {
    if (stage.verdict == Verdict::inconclusive) {
      reasons.push_back(fmt::format("The {} stage was inconclusive: {}.", stage.name, stage.note));
    }
  }
  for (const auto& [verdict, label] : {std::pair{Verdict::fail, "Stages that failed"},
                                       {Verdict::pass, "Stages that passed"},
                                       {Verdict::none, "Stages that were skipped"}}) {
    if (const std::string names = stages_with(acceptance, verdict); !names.empty()) {
      reasons.push_back(fmt::format("{}: {}.", label, names));
    }
  }
  return reasons;
}

Sentences reasons_of(const Acceptance& acceptance) {
  Sentences reasons;
  add_causes(acceptance, reasons);
  std::ranges::move(outcome_sentences(acceptance), std::back_inserter(reasons));
  std::ranges::move(acceptance.scope.sentences(), std::back_inserter(reasons));
  return reasons;
}

Sentences warnings_to_show(const Acceptance& acceptance) {
  constexpr std::size_t kMaxShown = 12;
  Sentences shown = acceptance.warnings;
  if (shown.size() > kMaxShown + 1) {
    shown.resize(kMaxShown);
    shown.push_back(
        fmt::format("and {} more, in accept.json", acceptance.warnings.size() - kMaxShown));
  }
  return shown;
}

Table stages_table(const Acceptance& acceptance) {
  Table table(3);
  table.add_row({"stage", "verdict", ""});
  for (const StageResult& stage : acceptance.stages) {
    table.add_row({stage.name,
                   std::string(stage.verdict == Verdict::none ? "skipped" : name_of(stage.verdict)),
                   stage.full_note()});
  }
  return table;
}

std::optional<Table> measurements_table(const Acceptance& acceptance) {
  Table table(2);
  table.add_row({"test", "worst NICs", "worst", "median", "median rate", "limit", "passed"});
  for (const std::vector<const TestResult*>& outcomes : acceptance.results_by_title()) {
    add_outcome_rows(outcomes.front()->title(), outcomes, table);
    add_tcp_share_rows(outcomes, table);
  }
  return table.rows().size() > 1 ? std::optional(table) : std::nullopt;
}

std::string acceptance_to_text(const Acceptance& acceptance) {
  std::string text = fmt::format("Acceptance test of {}\n{}\nStages\n", extent_of(acceptance),
                                 emulated_line(acceptance.emulated));
  const Table stages = stages_table(acceptance);
  for (const std::vector<std::string>& row : std::span{stages.rows()}.subspan(1)) {
    constexpr std::size_t kNoteColumn = 30;
    text += fmt::format("  {:<14}{:<14}{}", printable(row[0]), row[1],
                        paragraph(row[2], kNoteColumn).substr(kNoteColumn));
  }
  return text +
         table_text("Measurements (percentages are of the ceiling: link speed less headers)",
                    measurements_table(acceptance)) +
         list_text("Traffic classes", acceptance.classes) +
         list_text("Warnings", warnings_to_show(acceptance)) + findings_text(acceptance.findings) +
         fmt::format("\nVerdict: {}\n", name_of(acceptance.verdict())) +
         paragraphs(reasons_of(acceptance));
}

}  // namespace crosstalk::analysis
