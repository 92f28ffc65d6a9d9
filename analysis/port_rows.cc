#include "analysis/port_rows.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/grid.h"
#include "core/text.h"

namespace crosstalk::analysis {
namespace {

using enum Meaning;

constexpr std::size_t kMostRowsShown = 12;

MaybeTally sum_of(const PortRow& row, std::initializer_list<Meaning> meanings) {
  MaybeTally all;
  for (const Meaning meaning : meanings) {
    if (const auto found = row.counters.find(meaning); found != row.counters.end()) {
      all = sum(all, found->second);
    }
  }
  return all;
}

struct Troubles {
  explicit Troubles(const PortRow& row)
      : paused{sum_of(row, {paused_ns}), sum_of(row, {pauses_received})},
        pausing{sum_of(row, {pausing_ns}), sum_of(row, {pauses_sent})},
        marks(sum_of(row, {ecn_marked, ecn_received})),
        discards(sum_of(row, {discards_in, discards_out, oversize})),
        errors(sum_of(row, {crc_errors, fec_uncorrectable, link_flaps})),
        repeats(sum_of(row, {gaps, naks, timeouts})) {}

  auto gravity() const {
    return std::tuple{total_of(errors), total_of(discards),
                      std::max(paused.weight(), pausing.weight()), total_of(repeats),
                      total_of(marks)};
  }

  Pausing paused;
  Pausing pausing;
  MaybeTally marks;
  MaybeTally discards;
  MaybeTally errors;
  MaybeTally repeats;
};

std::string cell(const MaybeTally& tally) {
  return tally ? fmt::format("{}{:.0f}", tally->lower_bound ? "≥" : "", tally->total) : "-";
}

std::string cell(const Pausing& pausing) {
  if (pausing.time) {
    return (pausing.time->lower_bound ? "≥" : "") + format_share(pausing.time->share());
  }
  return pausing.frames ? cell(pausing.frames) + " frames" : "-";
}

}  // namespace

std::vector<PortRow> port_rows(const Evidence& evidence) {
  std::vector<PortRow> rows;
  for (const Situation& situation : evidence.seen.situations) {
    std::map<std::pair<PortId, int>, std::map<Meaning, Tally>> by_place;
    for (const CounterId& id : situation.readings.ids()) {
      by_place[{id.port, id.priority}][id.meaning] = situation.readings.find(id).value_or(Tally{});
    }
    for (auto& [place, counters] : by_place) {
      const auto& [port, priority] = place;
      const bool saw_something = std::ranges::any_of(counters, [](const auto& entry) {
        return entry.second.total > 0 || entry.second.rate > 0;
      });
      if (priority == kWholePort || saw_something) {
        rows.push_back({situation.name, port, situation.readings.ports().at(port), priority,
                        std::move(counters)});
      }
    }
  }
  return rows;
}

std::string troubled_ports_text(std::span<const PortRow> rows) {
  std::vector<std::pair<const PortRow*, Troubles>> troubled;
  for (const PortRow& row : rows) {
    if (const Troubles troubles(row); troubles.gravity() > decltype(troubles.gravity()){}) {
      troubled.emplace_back(&row, troubles);
    }
  }
  if (troubled.empty()) {
    return {};
  }
  std::ranges::stable_sort(troubled, std::greater{},
                           [](const auto& each) { return each.second.gravity(); });
  Grid grid(3);
  grid.add_row({"port", "to", "phase", "priority", "paused", "pausing", "marks", "discards",
                "errors", "retries"});
  for (const auto& [row, troubles] :
       std::span{troubled}.first(std::min(troubled.size(), kMostRowsShown))) {
    grid.add_row({printable(row->port.text()), printable(row->peer), row->phase,
                  row->priority == kWholePort ? "all" : std::to_string(row->priority),
                  cell(troubles.paused), cell(troubles.pausing), cell(troubles.marks),
                  cell(troubles.discards), cell(troubles.errors), cell(troubles.repeats)});
  }
  return fmt::format(
      "\nPorts that paused, marked or lost packets\n{}{}", grid.text(),
      troubled.size() > kMostRowsShown
          ? fmt::format("  and {} more, in summary.json\n", troubled.size() - kMostRowsShown)
          : "");
}

}  // namespace crosstalk::analysis
