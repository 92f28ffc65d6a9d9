#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "analysis/fabric/fabric_load.h"
#include "analysis/findings/findings.h"
#include "analysis/format/table.h"
#include "analysis/metrics/charts.h"
#include "analysis/studies/accept/link_results.h"

// Builds one self-contained HTML file. Each call appends to the page, and `html` returns the
// result. All text is escaped, so no name or note can inject markup. A chart is stored in the page
// as JSON, which charts.js draws in the browser.

namespace crosstalk::analysis {

// One entry of a numbered list of things to fix.
struct Repair {
  std::string title;
  std::vector<std::string> places;
  std::string evidence;
  std::string advice;
  std::vector<std::string> runs;  // The folders of the runs that show the problem.
};

class Page {
 public:
  Page(std::string title, std::string_view subtitle);

  // Adds a coloured box. `word` also selects its colour, and the first reason is emphasised.
  void verdict(std::string_view word, std::span<const std::string> reasons,
               std::span<const std::string> advice = {});
  // Adds a framed caveat.
  void notice(std::string_view text);
  void section(std::string_view title);
  void subsection(std::string_view title);
  void paragraph(std::string_view text);
  void notes(std::span<const std::string> items);
  // The table's first row is its header.
  void table(const Table& table);
  // The last column holds the folders of runs, relative to `base`. Each links to its run's page.
  void table_with_runs(const Table& table, std::string_view base);
  // Adds a link to the page in a folder, which is relative to this page's.
  void link_to_page(std::string_view text, std::string_view folder);
  void repairs(std::span<const Repair> items);
  // Adds preformatted text. Its lines wrap unless it is a table.
  void listing(std::string_view text, bool is_table = false);
  void diff(std::span<const std::string> lines);

  // Each adds a titled section, unless there is nothing to show.
  void findings(std::string_view title, std::span<const Finding> found);
  void list(std::string_view title, std::span<const std::string> items);
  void table(std::string_view title, const std::optional<Table>& contents);

  // A chart with nothing to draw is left out.
  void chart(const LineChart& lines);
  void chart(const HeatMap& map);
  void chart(const TimelineChart& timeline);
  void chart(const ChangeChart& changes);
  void chart(const ScatterChart& scatter);
  void chart(const FabricLoad& load, bool is_wiring_known);
  void chart(const FabricResults& fabric);

  std::string html() const;

 private:
  void element(std::string_view tag, std::string_view text, std::string_view css_class = "");
  // Like element(), but text between backticks is set as code.
  void prose(std::string_view tag, std::string_view text, std::string_view css_class = "");
  void rows(const Table& table, std::optional<std::string_view> runs_base);
  void figure(std::string_view kind, std::string_view caption, const std::string& json);

  std::string title_;
  std::string body_;
};

}  // namespace crosstalk::analysis
