#pragma once

#include <map>
#include <span>

#include "analysis/format/table.h"
#include "core/model/flows.h"
#include "core/plan/plan.h"

// Works out how many bytes a collective's flows put on each link between a leaf and a spine, and
// how far that is from an even spread.

namespace crosstalk::analysis {

// One direction of a link between a leaf and a spine.
struct SpineLink {
  std::uint32_t leaf = 0;
  std::uint32_t spine = 0;
  bool down = false;

  std::string from(const Topology& topology) const;
  std::string to(const Topology& topology) const;
  auto operator<=>(const SpineLink&) const = default;
};

// The traffic on one SpineLink.
struct LinkTraffic {
  double bytes = 0;
  std::size_t flows = 0;
};

// A collective's use of the uplinks in one round. Bytes are the payload of one iteration.
struct UplinkUse {
  std::size_t queue_pairs = 0;
  // The bytes that cross a spine. This is unknown unless every rank's leaf is known.
  std::optional<double> bytes;
  // The bytes on the busiest link if each flow were spread evenly over the spines that it can use.
  // Zero if those spines are unknown.
  double ideal_bytes = 0;
  // Empty unless every flow that crosses a spine was traced.
  std::map<SpineLink, LinkTraffic> links;

  // These two require that `links` is not empty.
  const std::pair<const SpineLink, LinkTraffic>& busiest() const;
  double busiest_ratio() const { return busiest().second.bytes / ideal_bytes; }
};

// Uses only that workload's flows. `flows` must be sorted by workload.
UplinkUse uplink_use(const Plan& plan, std::uint32_t workload, std::span<const RoceFlow> flows);

// Compares names in natural order, so that 192.0.2.9 comes before 192.0.2.10.
bool natural_less(const std::string& one, const std::string& other);
// Returns a table with two rows for each leaf and a column for each spine, or nothing if it would
// be too large to read.
std::optional<Table> uplink_table(const Topology& topology, const UplinkUse& use);

}  // namespace crosstalk::analysis
