#include "analysis/studies/accept/flow_run_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "analysis/studies/accept/link_coverage.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

constexpr std::size_t kMaxFlowRunRows = 128;

// Tells whether both ends of a flow belong to one result that did not pass on its first try.
class MissedFlows {
 public:
  explicit MissedFlows(std::span<const TestResult> judged) {
    for (const TestResult& result : judged) {
      if (result.needs_attention()) {
        for (const std::string& nic : result.nics) {
          results_[nic].insert(&result);
        }
      }
    }
  }

  bool contains(const FlowRecord& flow) const {
    const auto from = results_.find(flow.from);
    const auto to = results_.find(flow.to);
    return from != results_.end() && to != results_.end() &&
           std::ranges::any_of(from->second,
                               [&](const TestResult* each) { return to->second.contains(each); });
  }

 private:
  std::map<std::string, std::set<const TestResult*>> results_;
};

std::string lost_packets_cell(const FlowRecord& flow) {
  if (!flow.lost) {
    return "-";
  }
  return *flow.lost == 0 ? "0" : fmt::format("{} of {}", *flow.lost, flow.packets);
}

std::vector<std::string> flow_row(const FlowRecord& flow) {
  const std::string delay = quantity_text(flow.host_delay, Unit::share) +
                            (flow.host_limit.empty() ? "" : " (" + flow.host_limit + ")");
  return {printable(flow.from),
          printable(flow.to),
          flow.via.empty() ? "-" : printable(join(flow.via, ", ")),
          format_rate(flow.asked),
          format_rate(flow.delivered) +
              (flow.failure.empty() ? "" : " (" + printable(flow.failure) + ")"),
          lost_packets_cell(flow),
          std::string(name_of(flow.transport)),
          std::to_string(flow.dscp),
          std::to_string(flow.source_port),
          printable(delay)};
}

std::vector<std::string> flow_port_row(const PortRecord& port) {
  std::vector<std::string> errors;
  errors.reserve(port.errors.size());
  for (const auto& [kind, count] : port.errors) {
    errors.push_back(fmt::format("{} {:.0f}", name_of(kind), count));
  }
  return {printable(port.port.text()), port.peer.empty() ? "-" : printable(port.peer),
          errors.empty() ? "-" : join(errors, ", "), port.sent ? format_rate(*port.sent) : "-",
          port.received ? format_rate(*port.received) : "-"};
}

// Adds a row for each of the records with the lowest ranks, and one that counts the others.
template <typename Record, typename Rank>
std::optional<Table> with_first_rows(Table table, const std::vector<Record>& records, Rank rank,
                                     std::vector<std::string> (*row)(const Record&)) {
  std::vector<std::pair<std::invoke_result_t<Rank, const Record&>, const Record*>> ranked;
  ranked.reserve(records.size());
  for (const Record& record : records) {
    ranked.emplace_back(rank(record), &record);
  }
  std::sort(ranked.begin(), ranked.end());
  ranked.resize(std::min(ranked.size(), kMaxFlowRunRows));
  for (const auto& each : ranked) {
    table.add_row(row(*each.second));
  }
  if (records.size() > ranked.size()) {
    table.add_row({fmt::format("and {} more,", with_commas(records.size() - ranked.size())),
                   "in flows.json"});
  }
  return records.empty() ? std::nullopt : std::optional(std::move(table));
}

}  // namespace

std::string extent_of(const FlowRun& run) {
  return fmt::format("{}, measured for {} after a warm-up of {}",
                     count_of(run.flows.size(), "flow"), format_duration(run.phase),
                     format_duration(run.warmup));
}

std::optional<Table> flows_table(const FlowRun& run, std::span<const TestResult> judged) {
  const MissedFlows missed(judged);
  Table table(3);
  table.add_row({"from", "to", "via", "sent at", "delivered", "packets lost", "transport", "DSCP",
                 "source port", "host delay"});
  const auto rank = [&](const FlowRecord& flow) {
    const double asked = flow.asked.per_second;
    return std::tuple{!missed.contains(flow), flow.lost.value_or(0) == 0,
                      asked > 0 ? flow.delivered.per_second / asked : 1};
  };
  return with_first_rows(std::move(table), run.flows, rank, flow_row);
}

std::optional<Table> flow_ports_table(const FlowRun& run) {
  Table table(3);
  table.add_row({"port", "peer", "errors", "sent", "received"});
  const auto rank = [](const PortRecord& port) {
    return std::pair{port.errors.empty(), -port.sent.value_or(BitRate{}).per_second};
  };
  return with_first_rows(std::move(table), run.ports, rank, flow_port_row);
}

Sentences counter_notes(const FlowRun& run) {
  Sentences notes;
  for (const auto& [dscp, priority] : run.priorities) {
    notes.push_back(fmt::format("Priority {} carried DSCP {}.", priority, dscp));
  }
  if (!run.without_error_counters.empty()) {
    notes.push_back(fmt::format("No CRC counter covered the links of {}.",
                                list_briefly(run.without_error_counters)));
  }
  return notes;
}

std::string flow_run_to_text(const FlowRun& run) {
  return fmt::format("{}: {}\n{}", printable(run.name), extent_of(run),
                     emulated_line(run.emulated)) +
         table_text("Flows, the worst first", flows_table(run, {})) +
         table_text("Ports", flow_ports_table(run)) + list_text("Counters", counter_notes(run)) +
         list_text("Warnings", run.warnings) +
         "\nThis run is part of an acceptance test. For the verdict, report on that test's "
         "folder.\n";
}

}  // namespace crosstalk::analysis
