#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/verdict/validity.h"
#include "core/util/enum_names.h"

// What a verdict covers: the load that was applied, and what was not tested. Every output shows it
// next to the verdict.

namespace crosstalk::analysis {

// The manual's page on verdicts explains each code. Only `accept` uses `stages` and those after it.
CROSSTALK_NAMED_ENUM(NotTestedCode, weak_load, light_load, link_rate, no_shared_link, switch_queues,
                     switch_counters, unused_nics, scaled_down, uplinks, stages, pairs, rdma,
                     link_errors, host_links, other_ports)

inline constexpr auto kNotTestedNames = kEnumNames<NotTestedCode>;

// Something that a reader might assume was tested, but was not.
struct NotTested {
  using Code = NotTestedCode;

  Code code{};
  std::string text;  // What was not tested and why. It follows "Not tested: ".
};

struct Scope {
  std::vector<std::string> load;  // One sentence for each workload, on the load that it applied.
  std::vector<NotTested> not_tested;

  // Each sentence begins with "Load:" or "Not tested:".
  std::vector<std::string> sentences() const;
};

// A load under this share of its busiest link is light.
inline constexpr double kLightLoad = 0.15;

Scope scope_of(const AnalysisContext& context, const Validity& validity,
               std::span<const Finding> findings, std::span<const Check> checks);

// Reports the hosts that have idle NICs, if any do. `used[i]` is the number of NICs on `hosts[i]`
// that carried load.
std::optional<NotTested> unused_nics(std::span<const Host> hosts,
                                     std::span<const std::uint32_t> used);

}  // namespace crosstalk::analysis
