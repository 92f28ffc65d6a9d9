#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/studies/accept/test_kinds.h"
#include "core/plan/plan.h"
#include "gen/scenario/hosts.h"

// The limits and load settings of an acceptance test. The built-in profile.toml has the defaults
// and explains each key. The user's --profile file overrides any of them.

namespace crosstalk::embedded {

// The text of profile.toml, which the build embeds.
std::string_view acceptance_profile();

}  // namespace crosstalk::embedded

namespace crosstalk::accept {

struct Profile {
  // The [limits] table.
  analysis::RateLimits min_rates;
  double latency_ratio = 0;
  std::optional<Nanos> latency;
  std::uint32_t crc_errors = 0;
  double resent = 0;
  double lost = 0;
  std::optional<double> tcp_share;

  bool uplinks_in_scope = true;  // The [scope] table.

  // The [load] table.
  Nanos phase{};  // Under --quick, this is `quick_phase`.
  std::uint32_t queue_pairs = 0;
  double background = 0;
  TransportKind engine = TransportKind::kernel;
  std::optional<std::uint32_t> threads;

  std::vector<SwitchPlan> switches;
  Topology topology;

  std::string text;         // The settings in effect, as TOML.
  std::string limits_text;  // Only their [limits] table.
};

// Returns the built-in profile with the overrides in `text`, which was read from `path`. `switches`
// is the value of CROSSTALK_SWITCHES. Throws one Error that lists every problem.
Profile read_profile(const std::string& path, std::string_view text, bool quick,
                     std::string_view switches, const scenario::HostList& host_list);

}  // namespace crosstalk::accept
