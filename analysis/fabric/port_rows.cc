#include "analysis/fabric/port_rows.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

using enum CounterKind;

constexpr std::size_t kMaxRowsShown = 12;

MaybeDelta sum_of(const PortRow& row, std::span<const CounterKind> counter_kinds) {
  MaybeDelta all;
  for (const CounterKind counter_kind : counter_kinds) {
    if (const auto found = row.counters.find(counter_kind); found != row.counters.end()) {
      all = sum(all, found->second);
    }
  }
  return all;
}

struct Column {
  std::string_view title;
  std::vector<CounterKind> counter_kinds;
  // A paused time that is shown instead, if the port counts it.
  std::optional<CounterKind> time;
};

// The table's columns, from the least to the most severe.
const auto& columns() {
  static const auto all = std::to_array<Column>({
      {"marks", {ecn_marked, ecn_received}},
      {"paused", {pauses_received, pfc_frames_received}, paused_ns},
      {"pausing", {pauses_sent, pfc_frames_sent}, pausing_ns},
      {"gaps", {gaps}},
      {"retries", {naks, timeouts}},
      {"host drops", {host_drops}},
      {"discards", {discards_in, discards_out}},
      {"too large", {oversize}},
      {"errors", {crc_errors, fec_uncorrectable}},
      {"flaps", {link_flaps}},
  });
  return all;
}

struct Cell {
  std::string text = "-";
  double weight = 0;
};

Cell cell_of(const PortRow& row, const Column& column) {
  const MaybeDelta time = column.time ? sum_of(row, std::array{*column.time}) : std::nullopt;
  const MaybeDelta delta = time ? time : sum_of(row, column.counter_kinds);
  if (!delta) {
    return {};
  }
  const std::string bound = delta->lower_bound ? "≥" : "";
  if (time) {
    return {bound + format_share(delta->share()), delta->share()};
  }
  return {fmt::format("{}{:.0f}{}", bound, delta->total, column.time ? " frames" : ""),
          delta->total};
}

struct Line {
  const PortRow* row;
  std::vector<Cell> cells;
  // The cells' weights with the most severe column first, as a sort key.
  std::vector<double> severity;
};

std::vector<Line> troubled_lines(std::span<const PortRow> rows) {
  std::vector<Line> lines;
  for (const PortRow& row : rows) {
    Line line{&row};
    for (const Column& column : columns()) {
      line.cells.push_back(cell_of(row, column));
      line.severity.insert(line.severity.begin(), line.cells.back().weight);
    }
    if (std::ranges::max(line.severity) > 0) {
      lines.push_back(std::move(line));
    }
  }
  std::ranges::stable_sort(lines, std::greater{}, &Line::severity);
  return lines;
}

}  // namespace

std::vector<PortRow> port_rows(const AnalysisContext& context) {
  std::vector<PortRow> rows;
  for (const PhaseGroup& phase_group : context.observed.phase_groups) {
    std::map<std::pair<PortId, int>, std::map<CounterKind, CounterDelta>> by_place;
    for (const CounterId& id : phase_group.counter_totals.ids()) {
      by_place[{id.port, id.priority}][id.counter_kind] =
          phase_group.counter_totals.find(id).value_or(CounterDelta{});
    }
    for (auto& [place, counters] : by_place) {
      const auto& [port, priority] = place;
      const bool saw_something = std::ranges::any_of(counters, [](const auto& entry) {
        return entry.second.total > 0 || entry.second.rate > 0;
      });
      if (priority == kWholePort || saw_something) {
        rows.push_back({phase_group.name, port, phase_group.counter_totals.ports().at(port),
                        priority, std::move(counters)});
      }
    }
  }
  return rows;
}

std::optional<Table> troubled_ports(std::span<const PortRow> rows) {
  const std::vector<Line> lines = troubled_lines(rows);
  const auto shown = std::span{lines}.first(std::min(lines.size(), kMaxRowsShown));
  std::vector<std::vector<std::string>> text{{"port", "to", "phase", "priority"}};
  for (const auto& [row, cells, severity] : shown) {
    text.push_back({printable(row->port.text()), printable(row->peer), row->phase,
                    row->priority == kWholePort ? "all" : std::to_string(row->priority)});
  }
  for (std::size_t column = 0; column < columns().size(); ++column) {
    if (std::ranges::any_of(shown,
                            [&](const Line& line) { return line.cells[column].weight > 0; })) {
      text.front().emplace_back(columns()[column].title);
      for (std::size_t index = 0; index < shown.size(); ++index) {
        text[index + 1].push_back(shown[index].cells[column].text);
      }
    }
  }
  Table table(3);
  for (std::vector<std::string>& cells : text) {
    table.add_row(std::move(cells));
  }
  if (lines.size() > shown.size()) {
    table.add_row({fmt::format("and {} more,", lines.size() - shown.size()), "in", "summary.json"});
  }
  return lines.empty() ? std::nullopt : std::optional(table);
}

}  // namespace crosstalk::analysis
