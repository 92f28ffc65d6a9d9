#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "analysis/findings/finding_text.h"
#include "analysis/format/text_format.h"
#include "analysis/metrics/metric_text.h"
#include "analysis/studies/compare/comparison.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

std::string ratio_text(double ratio, bool as_factor) {
  const double percent = 100 * (ratio - 1);
  return as_factor ? quantity_text(ratio, Unit::ratio)
                   : fmt::format("{:+.{}f}%", percent, std::abs(percent) < 10 ? 1 : 0);
}

bool is_shown_as_factor(const Metric& ratio) {
  return ratio.value >= 2 || ratio.bound != Metric::Bound::exact ||
         ratio.interval.value_or(Interval{}).high >= 4;
}

std::string interval_text(const Metric& ratio) {
  const auto& interval = ratio.interval;
  return interval ? fmt::format("{} to {}", ratio_text(interval->low, is_shown_as_factor(ratio)),
                                ratio_text(interval->high, is_shown_as_factor(ratio)))
                  : "-";
}

std::string shortened(const std::string& value) {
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

std::string change_text(const Metric& ratio) {
  return ratio.value && !is_shown_as_factor(ratio) ? ratio_text(*ratio.value, false)
                                                   : cell(ratio, Unit::ratio);
}

std::string headline_of(const Comparison& comparison) {
  std::string text(name_of(comparison.verdict));
  if (comparison.is_trade_off()) {
    text = "trade-off: better for " + list_briefly(comparison.gained);
  }
  for (const auto& [change, names] :
       {std::pair{"worse", &comparison.lost}, {"probably worse", &comparison.probably_lost}}) {
    if (!names->empty() && (comparison.is_trade_off() || comparison.verdict != Change::worse)) {
      text += fmt::format(", but {} for {}", change, list_briefly(*names));
    }
  }
  if (const auto& starved = comparison.starved; !starved.empty()) {
    text +=
        fmt::format("; {} {} starved", list_briefly(starved), starved.size() == 1 ? "is" : "are");
  }
  return text;
}

Sentences explanation_of(const Comparison& comparison) {
  Sentences sentences = comparison.reasons;
  std::ranges::copy(comparison.check_changes, std::back_inserter(sentences));
  return sentences;
}

std::string sentence_about(const ComparedMetric& metric) {
  std::string text = fmt::format("{}: the {} went from {} to {}", metric.subject, metric.title,
                                 cell(metric.before, metric.unit), cell(metric.after, metric.unit));
  if (metric.ratio.value) {
    text += fmt::format(" ({}{})", change_text(metric.ratio),
                        metric.ratio.interval ? "; interval " + interval_text(metric.ratio) : "");
  }
  if (metric.change == Change::inconclusive) {
    return fmt::format(
        "{}, but {}.{}", text, metric.reason,
        metric.rounds_needed
            ? fmt::format(" About {} rounds on each side would settle it.", *metric.rounds_needed)
            : "");
  }
  return fmt::format("{}, which is {}.", text,
                     metric.change == Change::same ? "the same" : name_of(metric.change));
}

std::string side_text(const Comparison::Side& side) {
  return fmt::format("{}, begun {}, in {}{}", side.name, side.started_at, side.path,
                     side.note.empty() ? "" : ". Note: " + side.note);
}

Table metrics_table(const Comparison& comparison) {
  Table table(2);
  table.add_row({"", "", "before", "after", "change", "interval", "verdict"});
  std::string subject;
  for (const ComparedMetric& metric : comparison.metrics) {
    const std::string needed =
        metric.rounds_needed ? fmt::format(" (needs {} rounds)", *metric.rounds_needed) : "";
    table.add_row({std::exchange(subject, metric.subject) == metric.subject ? "" : metric.subject,
                   metric.title, cell(metric.before, metric.unit), cell(metric.after, metric.unit),
                   change_text(metric.ratio), interval_text(metric.ratio),
                   std::string(name_of(metric.change)) + needed});
  }
  return table;
}

Sentences metric_notes(const Comparison& comparison) {
  Sentences notes{
      fmt::format("\"Same\" means that the 95% interval lies within {0}. The other intervals are "
                  "wider, so that "
                  "all of them hold together with 95% confidence. \"Better\" and \"worse\" mark "
                  "changes of over "
                  "{0} whose interval excludes no change.",
                  format_share(comparison.margin))};
  std::map<std::string, std::size_t> counts;
  for (const ComparedMetric& metric : comparison.metrics) {
    if (!metric.reason.empty()) {
      ++counts[metric.reason];
    }
  }
  for (const auto& [reason, count] : counts) {
    notes.push_back(fmt::format("Inconclusive for {}: {}.", count_of(count, "metric"), reason));
  }
  return notes;
}

std::optional<Table> differences_table(const Comparison& comparison) {
  Table table(4);
  table.add_row({"", "on", "before", "after"});
  for (const auto& [what, where, before, after] : comparison.differences) {
    table.add_row(
        {printable(what), printable(list_briefly(where)), shortened(before), shortened(after)});
  }
  return comparison.differences.empty() ? std::nullopt : std::optional(table);
}

std::string comparison_to_text(const Comparison& comparison) {
  std::string text = paragraph("Before: " + side_text(comparison.before), 0) +
                     paragraph("After: " + side_text(comparison.after), 0) +
                     emulated_line(comparison.emulated) + "\n" + metrics_table(comparison).text() +
                     paragraphs(metric_notes(comparison));
  const auto differences = differences_table(comparison);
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
         fmt::format("\nVerdict: {}\n", printable(headline_of(comparison))) +
         paragraphs(explanation_of(comparison));
}

}  // namespace crosstalk::analysis
