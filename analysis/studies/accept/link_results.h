#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "analysis/metrics/checks.h"
#include "core/util/units.h"

// What an acceptance test found out about each link of the fabric, and how many links it covered.

namespace crosstalk::analysis {

// One direction of a link.
struct DirectionResult {
  Verdict verdict = Verdict::none;  // `none` if this direction was never loaded to its full rate.
  std::optional<double> value;      // The rate that it carried, as a share of its ceiling.
  std::string run;                  // The folder of the run that decided the verdict.
};

// A host link joins a NIC to its leaf. An uplink joins a leaf to a spine.
struct LinkResult {
  bool is_uplink = false;
  std::string lower;          // The NIC, or the uplink's leaf.
  std::string upper;          // The NIC's leaf, which is empty if unknown, or the uplink's spine.
  std::string spine_address;  // The address from which an uplink's spine answers probes, if known.
  std::string switch_port;    // The leaf's port, as "leaf1 port swp3", if known.
  std::optional<BitRate> speed;
  bool missing = false;  // It should exist, but no packet crossed it.
  DirectionResult up;    // From `lower` to `upper`.
  DirectionResult down;

  // The name that findings use: the NIC's, or LEAF/SPINE.
  std::string name() const { return is_uplink ? lower + "/" + upper : lower; }
  // A link passes only if both directions do.
  Verdict verdict() const {
    const Verdict worst = missing ? Verdict::fail : std::max(up.verdict, down.verdict);
    return worst == Verdict::pass && up.verdict != down.verdict ? Verdict::none : worst;
  }
  bool was_tested() const { return verdict() == Verdict::pass || verdict() == Verdict::fail; }
};

struct FabricResults {
  // Every link that is known, with the host links first. It is empty in a test that was stored
  // without this list.
  std::vector<LinkResult> links;
  // The speed of a leaf's NICs over the speed of its uplinks, on the leaf where that is highest.
  // Unset if the fabric has no known uplink.
  std::optional<double> oversubscription;
};

}  // namespace crosstalk::analysis
