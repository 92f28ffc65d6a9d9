// The tables and sentences of a matrix, which the terminal and the page both show.

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "analysis/metrics/metric_text.h"
#include "analysis/studies/matrix/matrix.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

// A name may hold commas.
std::string quoted_names(const std::vector<std::string>& names) {
  std::vector<std::string> quoted;
  std::ranges::transform(names, std::back_inserter(quoted),
                         [](const std::string& name) { return "“" + name + "”"; });
  return list_briefly(quoted);
}

std::vector<std::string> cells_where(const Matrix& matrix, const auto& selects) {
  std::vector<std::string> names;
  for (const MatrixCell& each : matrix.cells) {
    if (selects(each)) {
      names.push_back(each.name);
    }
  }
  return names;
}

bool passes(const MatrixCell& each) {
  return each.summary && each.summary->verdict == Verdict::pass;
}

std::string checks_cell(const std::optional<Summary>& summary) {
  if (!summary || !summary->complete()) {
    return summary ? "partial" : "not run";
  }
  return summary->verdict == Verdict::none ? "-" : std::string(name_of(summary->verdict));
}

std::string standing_of(const MatrixCell& each) {
  if (!each.beaten_by.empty()) {
    return "beaten by " + list_at_most(each.beaten_by, 1);
  }
  if (!each.unproven.empty()) {
    return "unproven";
  }
  return each.has_rivals ? "★ unbeaten" : "-";
}

std::string differences_sentence(const Matrix& matrix) {
  if (matrix.tests.empty()) {
    return "No two settings with results have the same load, so they are not ranked.";
  }
  const auto unbeaten = cells_where(matrix, std::mem_fn(&MatrixCell::is_unbeaten));
  const ComparedMetric& clearest =
      std::ranges::max_element(matrix.tests, {}, [](const CellTest& test) {
        return test.metric.change;
      })->metric;
  if (clearest.change >= Change::better && unbeaten.size() == matrix.cells.size()) {
    return "The settings differ, and none is better than another for all workloads.";
  }
  if (clearest.change >= Change::better) {
    return unbeaten.empty()
               ? "The settings differ, but no unbeaten one has figures that can be trusted."
               : fmt::format("No other setting is better for all workloads than {}.",
                             quoted_names(unbeaten));
  }
  if (clearest.change == Change::same) {
    return fmt::format("The settings are the same within {}. Check that each was really applied.",
                       format_share(matrix.margin));
  }
  std::optional<std::size_t> rounds;
  for (const CellTest& test : matrix.tests) {
    if (const auto needed = test.metric.rounds_needed) {
      rounds = std::min(rounds.value_or(*needed), *needed);
    }
  }
  return fmt::format("No difference between the settings was shown: {}.{}", clearest.reason,
                     rounds ? fmt::format(" That needs about {} rounds or more.", *rounds) : "");
}

bool has_failed(const MatrixCell& cell) {
  return cell.summary && cell.summary->verdict == Verdict::fail;
}

Sentences remarks_on_checks(const Summary& summary) {
  Sentences remarks;
  for (const CheckResult& check : summary.checks) {
    if (check.judgement.verdict > Verdict::pass && summary.complete()) {
      remarks.push_back(
          fmt::format("the check “{}” {}", check.text,
                      check.judgement.verdict == Verdict::fail ? "failed" : "is inconclusive"));
    }
  }
  return remarks;
}

// Cells of which the same is said share a sentence.
void add_remarks(const Matrix& matrix, Sentences& sentences) {
  std::map<std::string, std::vector<std::string>> failures;
  std::map<NotTestedCode, std::pair<std::string, std::vector<std::string>>> gaps;
  for (const MatrixCell& each : matrix.cells) {
    if (!each.summary) {
      continue;
    }
    const Summary& summary = *each.summary;
    for (const std::string& remark : remarks_on_checks(summary)) {
      failures[remark].push_back(each.name);
    }
    for (const std::string& workload : each.starved) {
      failures[workload + " is starved"].push_back(each.name);
    }
    if (!each.unproven.empty()) {
      failures["the figures prove nothing: " + each.unproven].push_back(each.name);
    }
    for (const auto& [code, text] : summary.scope.not_tested) {
      gaps.try_emplace(code, text, Sentences{}).first->second.second.push_back(each.name);
    }
  }
  for (const auto& [remark, names] : failures) {
    sentences.push_back(fmt::format("With {}, {}.", quoted_names(names), remark));
  }
  const auto shown = std::ranges::min_element(matrix.cells, {}, [](const MatrixCell& each) {
    return std::pair{!each.summary, !passes(each)};
  });
  if (shown != matrix.cells.end()) {
    if (const std::optional<Summary>& summary = shown->summary) {
      sentences.push_back(fmt::format("Load with {}: {}", quoted_names({shown->name}),
                                      join(summary->scope.load, " ")));
    }
  }
  for (const auto& [code, gap] : gaps) {
    sentences.push_back(fmt::format(
        "Not tested{}: {}",
        gap.second.size() < matrix.cells.size() ? " with " + quoted_names(gap.second) : "",
        gap.first));
  }
}

std::vector<NamedText> dimensions_of(const MatrixCell& each) {
  std::vector<NamedText> dimensions = each.set;
  if (each.fabric) {
    dimensions.insert(dimensions.begin(), {"fabric", *each.fabric});
  }
  return dimensions;
}

}  // namespace

Table matrix_table(const Matrix& matrix, bool with_links) {
  Table table(1);
  std::vector<std::string> titles{"setting"};
  for (const WorkloadPlan& workload : matrix.workloads()) {
    const bool has_slowdown = std::ranges::any_of(matrix.cells, [&](const MatrixCell& each) {
      return each.cost_to(workload.name).unit == Unit::ratio;
    });
    titles.push_back(workload.name + (has_slowdown ? " slowdown" : " mean time"));
  }
  titles.insert(titles.end(), {"checks", "standing"});
  titles.resize(titles.size() + (with_links ? 1 : 0), "run");
  table.add_row(titles);
  for (const MatrixCell& each : matrix.cells) {
    std::vector<std::string> row{printable(each.name)};
    for (const WorkloadPlan& workload : matrix.workloads()) {
      const Metric cost = each.cost_to(workload.name);
      row.push_back(cost.unit == Unit::ratio ? slowdown_text(cost) : cell(cost, cost.unit));
    }
    row.insert(row.end(), {checks_cell(each.summary), printable(standing_of(each))});
    row.resize(titles.size(), each.link);
    table.add_row(row);
  }
  return table;
}

std::optional<Table> matrix_checks_table(const Matrix& matrix) {
  Table table(4);
  table.add_row({"setting", "verdict", "check", "measured"});
  for (const MatrixCell& each : matrix.cells) {
    for (const CheckResult& check :
         each.summary ? each.summary->checks : std::vector<CheckResult>{}) {
      table.add_row({printable(each.name), std::string(name_of(check.judgement.verdict)),
                     check.text, checked_value_text(check.metric)});
    }
  }
  return table.rows().size() > 1 ? std::optional(table) : std::nullopt;
}

Sentences matrix_conclusion(const Matrix& matrix) {
  Sentences sentences;
  if (matrix.state != RunState::complete) {
    sentences.push_back(fmt::format("The matrix did not finish: {}.", matrix.reason));
  }
  if (const auto passing = cells_where(matrix, passes); !passing.empty()) {
    sentences.push_back(fmt::format("Every check passed with {}.", quoted_names(passing)));
  } else if (matrix.state == RunState::complete) {
    sentences.emplace_back(matrix.verdict() == Verdict::none
                               ? "The scenario has no checks, so no setting passed or failed."
                               : "No setting passed every check.");
  }
  sentences.push_back(differences_sentence(matrix));
  add_remarks(matrix, sentences);
  return sentences;
}

std::string matrix_advice(const Matrix& matrix) {
  if (matrix.state != RunState::complete) {
    return "Check the fabric's configuration, fix the cause, and repeat the command with --resume.";
  }
  const auto choices = cells_where(matrix, [](const MatrixCell& each) {
    return passes(each) && each.beaten_by.empty() && each.starved.empty();
  });
  if (!choices.empty()) {
    return fmt::format("Choose {}{}. {} unbeaten, with every check passed and no workload starved.",
                       choices.size() > 1 ? "among " : "", quoted_names(choices),
                       choices.size() > 1 ? "They are" : "It is");
  }
  return matrix.verdict() <= Verdict::pass
             ? "Weigh the workloads' slowdowns against each other. To rule settings out, add a "
               "check on each workload's slowdown."
             : "Read the findings of the closest setting's run, and try other settings or more "
               "rounds.";
}

std::string matrix_method(const Matrix& matrix) {
  return fmt::format(
      "Slowdowns are means, with 95% intervals. A setting is beaten if another with the same load "
      "is "
      "significantly better for one workload, and no more than {} worse for any. If a workload's "
      "time "
      "alone differs between the two, its time together decides instead of its slowdown.",
      format_share(matrix.margin));
}

std::vector<HeatMap> matrix_heat_maps(const Matrix& matrix) {
  std::vector<HeatMap> maps;
  for (const MatrixCell& each : matrix.cells) {
    const std::vector<NamedText> dimensions = dimensions_of(each);
    if (dimensions.size() < 2 || matrix.workloads().empty()) {
      break;
    }
    const std::string workload = matrix.workloads().front().name;
    const Metric cost = each.cost_to(workload);
    if (!cost.value) {
      continue;
    }
    const double mean = *cost.value;
    const NamedText& row = dimensions[dimensions.size() - 2];
    const NamedText& column = dimensions.back();
    std::string caption = fmt::format("The mean {} of {}, by {} (rows) and {} (columns)",
                                      cost.unit == Unit::ratio ? "slowdown" : "time", workload,
                                      row.name, column.name);
    for (const auto& [key, value] : std::span{dimensions}.first(dimensions.size() - 2)) {
      caption += fmt::format(", with {} {}", key, value);
    }
    caption += ". Darker is worse, and a cross marks a failed check.";
    if (maps.empty() || maps.back().caption != caption) {
      maps.push_back({caption, cost.unit, cost.unit == Unit::ratio ? 1.0 : 0.0, 1.5});
    }
    maps.back().add(row.text, column.text, mean, has_failed(each));
    maps.back().cells.back().is_lower_bound = cost.bound == Metric::Bound::at_least;
  }
  return maps;
}

Sentences headlines_with_first(std::span<const Comparison> with_first) {
  Sentences headlines;
  for (const Comparison& comparison : with_first) {
    headlines.push_back(
        fmt::format("{}: {}.{}", comparison.after.path, headline_of(comparison),
                    comparison.warnings.empty()
                        ? ""
                        : " They may not be comparable: " + join(comparison.warnings, "; ") + "."));
  }
  return headlines;
}

std::string matrix_to_text(const Matrix& matrix, std::span<const Comparison> with_first) {
  return fmt::format("{}: {}\n{}\n{}{}{}\nVerdict: {}\n{}\nWhat to do\n{}", printable(matrix.name),
                     count_of(matrix.cells.size(), "setting"), emulated_line(matrix.is_emulated()),
                     matrix_table(matrix).text(), paragraph(matrix_method(matrix)),
                     table_text("Checks", matrix_checks_table(matrix)) +
                         list_text("Compared with the first run", headlines_with_first(with_first)),
                     matrix.state == RunState::complete ? name_of(matrix.verdict()) : "partial",
                     paragraphs(matrix_conclusion(matrix)), paragraph(matrix_advice(matrix)));
}

}  // namespace crosstalk::analysis
