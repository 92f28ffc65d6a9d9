#pragma once

#include <array>
#include <string>
#include <vector>

#include "analysis/verdict/validity.h"

// What a verdict covers: the load that was applied, and what was not tested. Every output shows it
// next to the verdict.

namespace crosstalk::analysis {

struct NotTested {
  // docs/verdicts.md explains each. Those from `stages` on come only from `accept`.
  enum class Code : std::uint8_t {
    weak_load,
    light_load,
    link_rate,
    no_shared_link,
    switch_queues,
    switch_counters,
    unused_nics,
    uplinks,
    stages,
    pairs,
    rdma,
    link_errors,
  };

  Code code{};
  std::string text;  // A whole sentence.
};

inline constexpr auto kNotTestedNames = std::to_array<std::string_view>(
    {"weak_load", "light_load", "link_rate", "no_shared_link", "switch_queues", "switch_counters",
     "unused_nics", "uplinks", "stages", "pairs", "rdma", "link_errors"});
static_assert(kNotTestedNames.size() == static_cast<std::size_t>(NotTested::Code::link_errors) + 1);

constexpr std::string_view name_of(NotTested::Code code) {
  return kNotTestedNames.at(static_cast<std::size_t>(code));
}

struct Scope {
  std::vector<std::string> load;  // A sentence for each workload.
  std::vector<NotTested> not_tested;

  // Each begins with "Load:" or "Not tested:".
  std::vector<std::string> sentences() const;
};

// A load under this share of its busiest link is light.
inline constexpr double kLightLoad = 0.15;

Scope scope_of(const AnalysisContext& context, const Validity& validity,
               std::span<const Finding> findings, std::span<const Check> checks);

// `used` has, for each of the plan's hosts, how many of its NICs carried load.
std::optional<NotTested> unused_nics(std::span<const Host> hosts,
                                     std::span<const std::uint32_t> used);

}  // namespace crosstalk::analysis
