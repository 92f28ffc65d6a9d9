#pragma once

#include "analysis/stats/series.h"

namespace crosstalk::analysis {

// The link from a rank to the next.
struct RingLink {
  std::uint32_t from = 0;
  std::uint32_t to = 0;
  double message_ns = 0;  // The mean.
  double ratio = 0;       // To that of a quick link: the lower quartile.
};

// Whether every rank sends the same messages, and only to the next.
bool has_like_links(const WorkloadPlan& workload);

// A ring runs at its slowest link's pace, and messages wait only there. These are the links whose
// messages took at least 1.25 times as long as a quick link's in every round, the slowest first.
std::vector<RingLink> lagging_links(const WorkloadPlan& workload, const Series& series);

}  // namespace crosstalk::analysis
