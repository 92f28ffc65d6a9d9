#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "analysis/comparison.h"
#include "analysis/prose.h"
#include "core/text.h"

namespace crosstalk::analysis {
namespace {

// "-48%"; or, where that would be hard to read, "9.52×".
std::string change_text(double ratio, bool as_factor) {
  const double percent = 100 * (ratio - 1);
  return as_factor ? quantity_text(ratio, Unit::ratio)
                   : fmt::format("{:+.{}f}%", percent, std::abs(percent) < 10 ? 1 : 0);
}

std::string change_text(const Estimate& ratio) {
  return change_text(ratio.value, ratio.value >= 2);
}

std::string interval_text(const Estimate& ratio) {
  const auto& interval = ratio.interval;
  return interval ? fmt::format("{} to {}", change_text(interval->low, ratio.value >= 2),
                                change_text(interval->high, ratio.value >= 2))
                  : "-";
}

std::string brief(const std::string& value) {
  constexpr std::size_t kLongest = 120;
  if (value.empty()) {
    return "-";
  }
  return printable(value.size() > kLongest ? value.substr(0, value.rfind(' ', kLongest)) + " …"
                                           : value);
}

std::string findings_line(std::string_view when, const Comparison::Side& side) {
  std::vector<std::string> titles;
  for (const Finding& finding : side.findings) {
    if (std::ranges::count(titles, title_of(finding)) == 0) {
      titles.push_back(title_of(finding));
    }
  }
  return paragraph(fmt::format("{}: {}", when, titles.empty() ? "none" : join(titles, "; ")));
}

}  // namespace

std::string sentence_about(const ComparedFigure& figure) {
  std::string text = fmt::format("{}: the {} went from {} to {}", figure.subject, figure.title,
                                 cell(figure.before, figure.unit), cell(figure.after, figure.unit));
  if (figure.ratio && figure.ratio->interval) {
    text += fmt::format(" ({}; 95% interval {})", change_text(*figure.ratio),
                        interval_text(*figure.ratio));
  }
  if (figure.change == Change::inconclusive) {
    return fmt::format("{}, but {}.", text, figure.reason);
  }
  return fmt::format("{}, which is {}.", text,
                     figure.change == Change::same ? "the same" : name_of(figure.change));
}

std::string side_text(const Comparison::Side& side) {
  return fmt::format("{}, begun {}, in {}{}", side.name, side.started_at, side.path,
                     side.note.empty() ? "" : ". Note: " + side.note);
}

Grid figures_grid(const Comparison& comparison) {
  Grid grid(2);
  grid.add_row({"", "", "before", "after", "change", "95% interval", "verdict"});
  std::string subject;
  for (const ComparedFigure& figure : comparison.figures) {
    const auto& ratio = figure.ratio;
    grid.add_row({std::exchange(subject, figure.subject) == figure.subject ? "" : figure.subject,
                  figure.title, cell(figure.before, figure.unit), cell(figure.after, figure.unit),
                  ratio ? change_text(*ratio) : "-", ratio ? interval_text(*ratio) : "-",
                  std::string(name_of(figure.change))});
  }
  return grid;
}

Sentences figure_notes(const Comparison& comparison) {
  Sentences notes{fmt::format(
      "Better and worse are changes of over {0} that pass Welch's t on the rounds' logarithms, "
      "with "
      "Holm's correction for the whole table. Same means that the interval lies within {0}.",
      format_share(comparison.margin))};
  std::map<std::string, std::size_t> counts;
  for (const ComparedFigure& figure : comparison.figures) {
    if (!figure.reason.empty()) {
      ++counts[figure.reason];
    }
  }
  for (const auto& [reason, count] : counts) {
    notes.push_back(fmt::format("Inconclusive for {}: {}.", count_of(count, "figure"), reason));
  }
  return notes;
}

std::optional<Grid> differences_grid(const Comparison& comparison) {
  Grid grid(4);
  grid.add_row({"", "on", "before", "after"});
  for (const auto& [what, where, before, after] : comparison.differences) {
    grid.add_row({printable(what), printable(list_briefly(where)), brief(before), brief(after)});
  }
  return comparison.differences.empty() ? std::nullopt : std::optional(grid);
}

std::string comparison_to_text(const Comparison& comparison) {
  std::string text = paragraph("Before: " + side_text(comparison.before), 0) +
                     paragraph("After: " + side_text(comparison.after), 0) +
                     emulated_line(comparison.emulated) + "\n" + figures_grid(comparison).text() +
                     paragraphs(figure_notes(comparison));
  const auto differences = differences_grid(comparison);
  text += "\nWhat differed\n" +
          (differences ? differences->text()
                       : paragraph("No setting of the scenario, the hosts or their ports."));
  for (const auto& [name, lines] : comparison.attachments) {
    text += fmt::format("\n{}{}\n", printable(name), lines.empty() ? ": no line differs" : "");
    for (const std::string& line : lines) {
      text += fmt::format("  {}\n", printable(line));
    }
  }
  return text + "\nFindings\n" + findings_line("Before", comparison.before) +
         findings_line("After", comparison.after) +
         list_text("Warning: the two may not be comparable", comparison.warnings) +
         fmt::format("\nVerdict: {}\n", name_of(comparison.verdict)) +
         paragraphs(comparison.reasons);
}

}  // namespace crosstalk::analysis
