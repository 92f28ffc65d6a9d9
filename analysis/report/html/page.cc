#include "analysis/report/html/page.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "analysis/findings/finding_text.h"
#include "analysis/format/text_format.h"
#include "analysis/report/export/json.h"
#include "analysis/report/export/markup.h"
#include "analysis/report/html/embedded.h"
#include "analysis/report/html/link_map.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

// Charts' values are rounded to keep the page small.
double round_to_four_digits(double value) { return std::stod(fmt::format("{:.4g}", value)); }
double round_to_micros(double seconds) { return std::round(seconds * 1e6) / 1e6; }

// Returns a link to the page in a folder. The folder comes from a stored file, so everything that
// could start a scheme, a host or a query is percent-encoded, and an absolute path gets no link.
std::string page_anchor(std::string_view text, std::string_view base, std::string_view folder) {
  if (folder.empty() || folder.starts_with('/')) {
    return escaped(text);
  }
  constexpr std::string_view kKept =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~/";
  std::string url(base);
  for (const char letter : folder) {
    url += kKept.find(letter) != std::string_view::npos
               ? std::string(1, letter)
               : fmt::format("%{:02X}", static_cast<unsigned char>(letter));
  }
  return fmt::format(R"(<a href="{}/report.html">{}</a>)", url, escaped(text));
}

Json axis_json(const LineChart::Axis& axis) {
  return {{"title", axis.title}, {"unit", name_of(axis.unit)}, {"log", axis.logarithmic}};
}

Json line_json(const LineChart::Line& line) {
  Json points = Json::array();
  for (const auto& [x, y, interval] : line.points) {
    points.push_back(interval ? Json::array({x, y, interval->low, interval->high})
                              : Json::array({x, round_to_four_digits(y)}));
  }
  return {{"name", line.name}, {"points", points}};
}

}  // namespace

Page::Page(std::string title, std::string_view subtitle) : title_(std::move(title)) {
  element("h1", title_);
  element("p", subtitle, "subtitle");
}

void Page::element(std::string_view tag, std::string_view text, std::string_view css_class) {
  body_ += fmt::format("<{0}{1}>{2}</{0}>\n", tag,
                       css_class.empty() ? "" : fmt::format(R"( class="{}")", escaped(css_class)),
                       escaped(text));
}

void Page::verdict(std::string_view word, std::span<const std::string> reasons) {
  body_ += fmt::format(R"(<div class="verdict {}">)", escaped(word));
  element("strong", word);
  for (const std::string& reason : reasons) {
    element("p", reason);
  }
  body_ += "</div>\n";
}

void Page::notice(std::string_view text) { element("p", text, "notice"); }
void Page::section(std::string_view title) { element("h2", title); }
void Page::subsection(std::string_view title) { element("h3", title); }
void Page::paragraph(std::string_view text) { element("p", text); }

void Page::notes(std::span<const std::string> items) {
  body_ += "<ul>";
  for (const std::string_view item : items) {
    element("li", item.substr(item.starts_with("- ") ? 2 : 0));
  }
  body_ += "</ul>\n";
}

void Page::table(const Table& table) { rows(table, std::nullopt); }
void Page::table_with_runs(const Table& table, std::string_view base) { rows(table, base); }

void Page::link_to_page(std::string_view text, std::string_view folder) {
  body_ += fmt::format("<p>{}</p>\n", page_anchor(text, "", folder));
}

void Page::repairs(std::span<const Repair> items) {
  body_ += R"(<ol class="repairs">)";
  for (const Repair& repair : items) {
    body_ += R"(<li class="finding">)";
    element("h3", repair.title);
    for (const std::string& place : repair.places) {
      element("p", place, "place");
    }
    element("p", "What to do: " + repair.advice + ".");
    element("p", "Evidence: " + repair.evidence);
    std::vector<std::string> anchors;
    anchors.reserve(repair.runs.size());
    for (const std::string& run : repair.runs) {
      anchors.push_back(page_anchor(run, "", run));
    }
    if (!anchors.empty()) {
      body_ += fmt::format("<p>Runs that show it: {}</p>", join(anchors, ", "));
    }
    body_ += "</li>\n";
  }
  body_ += "</ol>\n";
}

void Page::rows(const Table& table, std::optional<std::string_view> runs_base) {
  const std::size_t columns = table.rows().front().size();
  body_ += runs_base ? R"(<div class="table results"><table>)" : R"(<div class="table"><table>)";
  for (const std::vector<std::string>& row : table.rows()) {
    const bool is_header = &row == &table.rows().front();
    body_ += is_header ? "<thead><tr>" : "<tr>";
    const std::string_view tag = is_header ? "th" : "td";
    for (std::size_t column = 0; column < columns; ++column) {
      const std::string text = column < row.size() ? row[column] : "";
      if (runs_base && !is_header && column + 1 == columns) {
        body_ += fmt::format("<td>{}</td>\n", page_anchor(text, *runs_base, text));
      } else {
        element(tag, text, column < table.left_columns() ? "" : "number");
      }
    }
    body_ += is_header ? "</tr></thead>" : "</tr>";
  }
  body_ += "</table></div>\n";
}

void Page::listing(std::string_view text) {
  body_ += "<pre>";
  for (const std::string_view line : split(trim(text), '\n')) {
    std::string spaced(line.substr(0, line.find_last_not_of('\r') + 1));
    std::ranges::replace(spaced, '\t', ' ');
    body_ += escaped(spaced) + '\n';
  }
  body_ += "</pre>\n";
}

void Page::diff(std::span<const std::string> lines) {
  body_ += R"(<div class="diff">)";
  for (const std::string& line : lines) {
    const std::string_view kept_or_removed = line.starts_with('-') ? "removed" : "";
    element("div", line, line.starts_with('+') ? "added" : kept_or_removed);
  }
  body_ += "</div>\n";
}

void Page::findings(std::string_view title, std::span<const Finding> found) {
  if (!found.empty()) {
    section(title);
  }
  for (const FindingEntry& entry : entries_of(found)) {
    body_ += R"(<div class="finding">)";
    element("h3", entry.title);
    for (const std::string& evidence : entry.evidence) {
      element("p", evidence);
    }
    if (!entry.pause_chain.empty()) {
      element("p", entry.pause_chain);
    }
    element("p", "Advice: " + entry.advice);
    body_ += "</div>\n";
  }
}

void Page::list(std::string_view title, std::span<const std::string> items) {
  if (!items.empty()) {
    section(title);
    notes(items);
  }
}

void Page::table(std::string_view title, const std::optional<Table>& contents) {
  if (contents) {
    section(title);
    table(*contents);
  }
}

void Page::figure(std::string_view kind, std::string_view caption, const std::string& json) {
  body_ += fmt::format(R"(<figure data-chart="{}"><script type="application/json">)", kind);
  // Escaping "<" stops a name in the JSON from closing the script element.
  for (const char letter : json) {
    body_ += letter == '<' ? std::string("\\u003c") : std::string(1, letter);
  }
  body_ += "</script>";
  element("figcaption", caption);
  body_ += "</figure>\n";
}

void Page::chart(const LineChart& lines) {
  Json json{{"x", axis_json(lines.x)},
            {"y", axis_json(lines.y)},
            {"steps", lines.steps},
            {"lines", Json::array()},
            {"rules", Json::array()}};
  for (const LineChart::Line& line : lines.lines) {
    if (!line.points.empty()) {
      json["lines"].push_back(line_json(line));
    }
  }
  for (const auto& [name, at, vertical] : lines.rules) {
    json["rules"].push_back({{"name", name}, {"at", at}, {"vertical", vertical}});
  }
  if (!json["lines"].empty()) {
    figure("lines", lines.caption, compact_json(json));
  }
}

void Page::chart(const HeatMap& map) {
  Json json{{"unit", name_of(map.unit)}, {"good", map.good},       {"bad", map.bad},
            {"rows", map.rows},          {"columns", map.columns}, {"cells", Json::array()}};
  for (const auto& [row, column, value, failed] : map.cells) {
    json["cells"].push_back(
        Json::array({row, column, round_to_four_digits(value), failed ? 1 : 0}));
  }
  if (!map.cells.empty()) {
    figure("heat", map.caption, compact_json(json));
  }
}

void Page::chart(const TimelineChart& timeline) {
  Json json{{"phases", Json::array()}, {"tracks", Json::array()}};
  for (const auto& [name, begin, end] : timeline.phases) {
    json["phases"].push_back(Json::array({round_to_micros(begin), round_to_micros(end), name}));
  }
  for (const TimelineChart::Track& track : timeline.tracks) {
    Json marks = Json::array();
    for (const auto& [begin, end, value] : track.marks) {
      marks.push_back(
          Json::array({round_to_micros(begin), round_to_micros(end), round_to_four_digits(value)}));
    }
    if (!marks.empty()) {
      json["tracks"].push_back({{"name", track.name},
                                {"unit", name_of(track.unit)},
                                {"shades", track.shades},
                                {"marks", std::move(marks)}});
    }
  }
  if (!json["tracks"].empty()) {
    figure("timeline", timeline.caption, compact_json(json));
  }
}

void Page::chart(const ChangeChart& changes) {
  Json json{{"margin", changes.margin}, {"rows", Json::array()}};
  for (const auto& [name, ratio, verdict] : changes.rows) {
    const Interval interval = ratio.interval.value_or(Interval{ratio.value, ratio.value});
    json["rows"].push_back({{"name", name},
                            {"ratio", ratio.value},
                            {"low", interval.low},
                            {"high", interval.high},
                            {"verdict", verdict}});
  }
  if (!changes.rows.empty()) {
    figure("changes", changes.caption, compact_json(json));
  }
}

void Page::chart(const FabricLoad& load) {
  Json links = Json::array();
  for (const LinkLoad& link : load.links) {
    links.push_back(
        Json::array({link.lower, link.upper, link.of_nic ? 1 : 0,
                     round_to_four_digits(link.up / 1e9), round_to_four_digits(link.down / 1e9),
                     round_to_four_digits(link.capacity.value_or(BitRate{}).per_second / 1e9)}));
  }
  const std::string caption = fmt::format(
      "{}: the links' load in the slowest round (round {}). A thicker, darker line is a fuller "
      "link. The labels give the load towards the spines (↑) and towards the hosts (↓). {}",
      load.phase, load.round + 1,
      load.counted
          ? "The switches counted these bytes."
          : "No switch counted these bytes, so they are calculated from the workloads' payload. "
            "Between switches they include only RDMA collectives whose flows were traced.");
  figure("fabric", caption, compact_json(Json{{"links", links}}));
}

void Page::chart(const FabricResults& fabric) {
  if (!fabric.links.empty()) {
    figure(
        "links",
        "Every known link, with its verdict. Values are shares of the ceiling. Where the wiring "
        "is too large to draw, each row is a leaf, with the worst first, and each cell is a link.",
        link_map_json(fabric));
  }
}

std::string Page::html() const {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{}</title>
<style>
{}</style>
<main>
{}<footer>Made by crosstalk {}. Charts use D3, © Michael Bostock, under the BSD 3-Clause licence.</footer>
</main>
<script>{}</script>
<script>
{}{}{}</script>
</html>
)",
                     escaped(title_), embedded::page_style(), body_, CROSSTALK_VERSION,
                     embedded::d3(), embedded::fabric_script(), embedded::link_map_script(),
                     embedded::charts_script());
}

}  // namespace crosstalk::analysis
