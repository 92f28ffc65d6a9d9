#include "gen/commands/accept/flows/flow_totals.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/studies/accept/link_coverage.h"

namespace crosstalk::accept {

void FlowTotals::add(const Flow& flow, const analysis::FlowRecord& record) {
  const double share = record.delivered.per_second / record.asked.per_second;
  const bool is_host_bound = record.host_delay >= 1;
  const double possible_share =
      is_host_bound ? 1 : std::min(share / (1 - record.host_delay), std::max(share, 1.0));
  asked.per_second += flow.rate.per_second;
  delivered.per_second += share * flow.rate.per_second;
  payload.per_second += record.delivered.per_second;
  possible.per_second += possible_share * flow.rate.per_second;
  packets += record.packets;
  lost += is_host_bound ? 0 : record.lost.value_or(0);
  if (record.host_delay > max_host_delay) {
    max_host_delay = record.host_delay;
    host_limit = record.host_limit;
  }
  lost_in_hosts += is_host_bound ? record.lost.value_or(0) : 0;
  failure = failure.empty() ? record.failure : failure;
}

std::string FlowTotals::loss_text() const {
  return fmt::format("lost {} of {} packets", analysis::with_commas(static_cast<std::size_t>(lost)),
                     analysis::with_commas(static_cast<std::size_t>(packets)));
}

FlowTotals totals_of(std::span<const Flow> flows, std::span<const analysis::FlowRecord> records) {
  FlowTotals totals;
  for (std::size_t index = 0; index < flows.size(); ++index) {
    totals.add(flows[index], records[index]);
  }
  return totals;
}

analysis::TestTry judge_flows(const FlowTotals& totals, BitRate expected, double limit,
                              std::optional<double> max_lost) {
  using analysis::Verdict;
  const double share = totals.delivered.per_second / expected.per_second;
  if (!totals.failure.empty()) {
    return {share, Verdict::fail, totals.failure};
  }
  if (max_lost && totals.loses_more_than(*max_lost)) {
    return {share, Verdict::fail, "they " + totals.loss_text()};
  }
  if (totals.possible.per_second < limit * expected.per_second) {
    return {share, Verdict::fail};
  }
  FlowTotals with_hosts = totals;
  with_hosts.lost += totals.lost_in_hosts;
  if (share < limit || (max_lost && with_hosts.loses_more_than(*max_lost))) {
    return {share, Verdict::inconclusive,
            "the hosts, not the fabric, may be the cause: " + totals.host_limit};
  }
  return {share, Verdict::pass};
}

}  // namespace crosstalk::accept
