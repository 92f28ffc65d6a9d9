#pragma once

#include <optional>
#include <string>

#include "core/plan/plan.h"

namespace crosstalk::embedded {

std::string_view acceptance_profile();

}  // namespace crosstalk::embedded

namespace crosstalk::accept {

// profile.toml explains each, and has the defaults.
struct Profile {
  double bandwidth = 0;
  double bisection = 0;
  double incast = 0;
  double ring = 0;
  double tcp_outside = 0;
  double tcp_inside = 0;
  double latency_ratio = 0;
  std::optional<Nanos> latency;
  std::uint32_t crc_errors = 0;
  double resent = 0;

  Nanos phase{};  // The quick one, if that was asked for.
  std::uint32_t queue_pairs = 0;
  double background = 0;
  TransportKind engine = TransportKind::kernel;
  std::optional<std::uint32_t> threads;
  std::vector<SwitchPlan> switches;

  std::string text;  // Every limit and load that is in force, as TOML.
};

// The built-in profile, with the changes in `text`. `switches` is as CROSSTALK_SWITCHES.
Profile read_profile(const std::string& path, std::string_view text, bool quick,
                     std::string_view switches);

}  // namespace crosstalk::accept
