#pragma once

#include "analysis/stats/series.h"

// Finds the links that hold up a ring, by comparing the times of the ranks' messages.

namespace crosstalk::analysis {

// The link from a rank to the next. `from` and `to` are the ranks whose NICs it joins.
struct RingLink {
  std::uint32_t from = 0;
  std::uint32_t to = 0;
  double message_ns = 0;  // The mean time of a message.
  double ratio = 0;       // That time divided by the lower quartile of the ring's links.
};

// The link on which the rank sends to another NIC, without its times. In a ring that rotates, that
// is the link which its host's next NIC has to the same rail of the next host.
RingLink ring_link_of(const WorkloadPlan& workload, std::uint32_t rank);

// Whether the links can be compared: every rank sends the same messages, and only to the next rank.
bool has_comparable_links(const WorkloadPlan& workload);

// A ring runs at the pace of its slowest link, and messages queue only there. Returns the links
// whose messages took at least 1.25 times the ring's lower quartile in every round, the slowest
// first.
std::vector<RingLink> lagging_links(const WorkloadPlan& workload, const Series& series);

}  // namespace crosstalk::analysis
