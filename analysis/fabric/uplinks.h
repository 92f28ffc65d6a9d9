#pragma once

#include <map>
#include <span>

#include "analysis/format/table.h"
#include "core/model/flows.h"
#include "core/plan/plan.h"

// What a collective's flows put on the links between leaves and spines.

namespace crosstalk::analysis {

// One direction of such a link.
struct SpineLink {
  std::uint32_t leaf = 0;
  std::uint32_t spine = 0;
  bool down = false;

  std::string from(const Topology& topology) const;
  std::string to(const Topology& topology) const;
  auto operator<=>(const SpineLink&) const = default;
};

struct Crossing {
  double bytes = 0;
  std::size_t flows = 0;
};

// In one round. Bytes are the payload of one iteration.
struct UplinkUse {
  std::size_t queue_pairs = 0;
  std::optional<double> bytes;  // That cross a spine. Unknown unless all ranks' leaves are known.
  // On the busiest link, if each flow were spread evenly over the spines that it can use. Zero if
  // those are unknown.
  double ideal_bytes = 0;
  std::map<SpineLink, Crossing> links;  // Empty unless every flow that crosses was traced.

  // These need links.
  const std::pair<const SpineLink, Crossing>& busiest() const;
  double busiest_ratio() const { return busiest().second.bytes / ideal_bytes; }
};

// Of that workload's flows among `flows`.
UplinkUse uplink_use(const Plan& plan, std::uint32_t workload, std::span<const RoceFlow> flows);

// In the order in which people count: 192.0.2.9 before 192.0.2.10.
bool counts_before(const std::string& one, const std::string& other);
// Two rows for each leaf, and a column for each spine. None if that is too large to read.
std::optional<Table> uplink_table(const Topology& topology, const UplinkUse& use);

}  // namespace crosstalk::analysis
