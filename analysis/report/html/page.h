#pragma once

#include <span>

#include "analysis/fabric/fabric_load.h"
#include "analysis/findings/findings.h"
#include "analysis/format/table.h"
#include "analysis/metrics/charts.h"

namespace crosstalk::analysis {

// One HTML file that needs nothing else. All that it is given is text, and stays so.
class Page {
 public:
  Page(std::string title, std::string_view subtitle);

  // The first reason is the chief one.
  void verdict(std::string_view word, std::span<const std::string> reasons);
  void notice(std::string_view text);
  void section(std::string_view title);
  void subsection(std::string_view title);
  void paragraph(std::string_view text);
  void notes(std::span<const std::string> items);
  // Its first row has the titles.
  void table(const Table& table);
  void listing(std::string_view text);
  void diff(std::span<const std::string> lines);

  // Each is a section, unless there is nothing to show.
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
  void element(std::string_view tag, std::string_view text, std::string_view style = "");
  void figure(std::string_view kind, std::string_view caption, const std::string& json);

  std::string title_;
  std::string body_;
};

}  // namespace crosstalk::analysis
