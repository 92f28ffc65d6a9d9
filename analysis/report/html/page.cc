#include "analysis/report/html/page.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/findings/finding_text.h"
#include "analysis/format/text_format.h"
#include "analysis/report/export/markup.h"
#include "analysis/report/html/embedded.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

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

}  // namespace

Page::Page(std::string title, std::string_view subtitle) : title_(std::move(title)) {
  element("h1", title_);
  prose("p", subtitle, "subtitle");
}

void Page::element(std::string_view tag, std::string_view text, std::string_view css_class) {
  body_ += fmt::format("<{0}{1}>{2}</{0}>\n", tag,
                       css_class.empty() ? "" : fmt::format(R"( class="{}")", escaped(css_class)),
                       escaped(text));
}

void Page::prose(std::string_view tag, std::string_view text, std::string_view css_class) {
  const std::vector<std::string_view> parts = split(text, '`');
  if (parts.size() % 2 == 0 || parts.size() == 1) {
    element(tag, text, css_class);
    return;
  }
  body_ += fmt::format(R"(<{} class="{}">)", tag, escaped(css_class));
  for (std::size_t index = 0; const std::string_view part : parts) {
    body_ += index++ % 2 == 0 ? escaped(part) : fmt::format("<code>{}</code>", escaped(part));
  }
  body_ += fmt::format("</{}>\n", tag);
}

void Page::verdict(std::string_view word, std::span<const std::string> reasons,
                   std::span<const std::string> advice) {
  body_ += fmt::format(R"(<div class="verdict {}">)", escaped(word));
  element("strong", word);
  for (const std::string& reason : reasons) {
    prose("p", reason);
  }
  if (!advice.empty()) {
    element("h3", "What to do");
    notes(advice);
  }
  body_ += "</div>\n";
}

void Page::notice(std::string_view text) { prose("p", text, "notice"); }
void Page::section(std::string_view title) { element("h2", title); }
void Page::subsection(std::string_view title) { element("h3", title); }
void Page::paragraph(std::string_view text) { prose("p", text); }

void Page::notes(std::span<const std::string> items) {
  body_ += "<ul>";
  for (const std::string_view item : items) {
    prose("li", item.substr(item.starts_with("- ") ? 2 : 0));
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
      prose("p", place, "place");
    }
    prose("p", "What to do: " + repair.advice + ".");
    prose("p", "Evidence: " + repair.evidence);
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
  // On a phone, each row of a wide table becomes a block, whose cells repeat their columns' titles.
  const bool is_wide = columns > 2;
  constexpr std::size_t kLongestNumber = 28;  // A longer cell is a remark, which may wrap.
  body_ += fmt::format(R"(<div class="table{}{}"><table>)", runs_base ? " results" : "",
                       is_wide ? " wide" : "");
  for (std::size_t number = 0; std::vector<std::string> row : table.rows()) {
    const bool is_header = number++ == 0;
    body_ += is_header ? "<thead><tr>" : "<tr>";
    const std::string_view tag = is_header ? "th" : "td";
    row.resize(columns);
    for (std::size_t column = 0; column < columns; ++column) {
      const std::string& text = row[column];
      const bool is_link = runs_base && !is_header && column + 1 == columns;
      const std::string& title = table.rows().front()[column];
      const bool is_number = column >= table.left_columns() && text.size() <= kLongestNumber;
      body_ += fmt::format(
          "<{0}{1}{2}>{3}</{0}>\n", tag, is_number ? R"( class="number")" : "",
          is_wide && !title.empty() ? fmt::format(R"( data-title="{}")", escaped(title)) : "",
          is_link ? page_anchor(text, *runs_base, text) : escaped(text));
    }
    body_ += is_header ? "</tr></thead>" : "</tr>";
  }
  body_ += "</table></div>\n";
}

void Page::listing(std::string_view text, bool is_table) {
  body_ += is_table ? R"(<pre class="columns">)" : "<pre>";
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
    element("h3", entry.heading);
    for (const std::string& evidence : entry.evidence) {
      prose("p", evidence);
    }
    if (!entry.pause_chain.empty()) {
      prose("p", entry.pause_chain);
    }
    prose("p", "Advice: " + entry.advice);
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

std::string Page::html() const {
  std::string scripts;
  for (const std::string_view script :
       {embedded::chart_parts_script(), embedded::fabric_script(), embedded::link_map_script(),
        embedded::timeline_script(), embedded::charts_script()}) {
    scripts += script;
  }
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
{}</script>
</html>
)",
                     escaped(title_), embedded::page_style(), body_, CROSSTALK_VERSION,
                     embedded::d3(), scripts);
}

}  // namespace crosstalk::analysis
