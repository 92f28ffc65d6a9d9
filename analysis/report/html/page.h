#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "analysis/fabric/fabric_load.h"
#include "analysis/findings/findings.h"
#include "analysis/format/table.h"
#include "analysis/metrics/charts.h"

// Builds one self-contained HTML file. Each call appends to the page, and `html` returns the
// result. All text is escaped, so no name or note can inject markup. A chart is stored in the page
// as JSON, which charts.js draws in the browser.

namespace crosstalk::analysis {

class Page {
 public:
  Page(std::string title, std::string_view subtitle);

  // Adds a coloured box. `word` also selects its colour, and the first reason is emphasised.
  void verdict(std::string_view word, std::span<const std::string> reasons);
  // Adds a framed caveat.
  void notice(std::string_view text);
  void section(std::string_view title);
  void subsection(std::string_view title);
  void paragraph(std::string_view text);
  void notes(std::span<const std::string> items);
  // The table's first row is its header.
  void table(const Table& table);
  // Adds preformatted text.
  void listing(std::string_view text);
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
  void chart(const FabricLoad& load);

  std::string html() const;

 private:
  void element(std::string_view tag, std::string_view text, std::string_view css_class = "");
  void figure(std::string_view kind, std::string_view caption, const std::string& json);

  std::string title_;
  std::string body_;
};

}  // namespace crosstalk::analysis
