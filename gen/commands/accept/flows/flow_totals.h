#pragma once

#include <span>
#include <string>

#include "analysis/studies/accept/acceptance.h"
#include "gen/commands/accept/flows/flow.h"

// Adds up what a group of flows delivered and lost, and judges that against a limit. As everywhere,
// a miss is a failure only if the hosts cannot explain it.

namespace crosstalk::accept {

// One reordered packet looks like a lost one, so fewer than this are never called loss.
inline constexpr std::int64_t kMinLostPackets = 3;

struct FlowTotals {
  BitRate asked;
  BitRate delivered;
  BitRate payload;   // What was delivered, without headers.
  BitRate possible;  // The most that they could have delivered if their hosts had never been late.
  std::int64_t packets = 0;
  std::int64_t lost = 0;
  std::int64_t lost_in_hosts = 0;  // The further packets that an overloaded host may have dropped.
  double max_host_delay = 0;
  std::string host_limit;  // What limited the flow that its hosts held back the most.
  std::string failure;     // Why the first failed flow failed.

  void add(const Flow& flow, const analysis::FlowRecord& record);
  bool loses_more_than(double share) const {
    return lost >= kMinLostPackets &&
           static_cast<double>(lost) > share * static_cast<double>(packets);
  }
  // For example, "lost 23 of 2,250 packets".
  std::string loss_text() const;
};

FlowTotals totals_of(std::span<const Flow> flows, std::span<const analysis::FlowRecord> records);

// The flows pass if they delivered `limit` of `expected`, and lost no more than `max_lost` of their
// packets. The result has no `run`.
analysis::TestTry judge_flows(const FlowTotals& totals, BitRate expected, double limit,
                              std::optional<double> max_lost);

}  // namespace crosstalk::accept
