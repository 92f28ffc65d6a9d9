#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "analysis/findings/findings.h"
#include "analysis/format/quantity.h"

// Declares each kind of test that `crosstalk accept` runs. Planning, judging and the reports all
// read `kTests`. A new test needs an enumerator and a row here, and a stage that schedules it in
// gen/commands/accept/schedule.cc.

namespace crosstalk::analysis {

enum class TestKind : std::uint8_t {
  bandwidth,
  latency,
  cross_rail,
  bisection,
  incast,
  all_reduce,
  tcp_outside,
  tcp_inside,
  soak,
  host_link,
  uplink,
};

// The traffic that a test sends within each group of NICs.
enum class TestTraffic : std::uint8_t {
  pair_exchange,  // Two NICs send to each other at full rate.
  round_trip,     // Two NICs pass one small message back and forth.
  ring,           // The group runs a ring All-Reduce.
  flows,          // NICs send steady flows to each other, which are stored as a FlowRun.
};

// The minimum rates that pass, as shares of the ceiling. The acceptance profile sets them.
struct RateLimits {
  double bandwidth = 0;
  double bisection = 0;
  double incast = 0;
  double ring = 0;
  double tcp_outside = 0;
  double tcp_inside = 0;
};

struct TestInfo {
  TestKind kind;
  std::string_view code;  // Its name in accept.json and CSV, which must not change.
  std::string_view title;
  TestTraffic traffic;
  Unit unit;                     // A share of the ceiling has a minimum, and a time has a maximum.
  double RateLimits::* minimum;  // Null if the test measures a time.
  FindingCode default_cause;     // Reported for a failure whose run shows no more specific cause.
  // Each NIC is tested with several partners, so a bad NIC can be told from a bad path.
  bool rotates_partners = false;
};

inline constexpr auto kTests = std::to_array<TestInfo>({
    {TestKind::bandwidth, "bandwidth", "pair bandwidth", TestTraffic::pair_exchange, Unit::share,
     &RateLimits::bandwidth, FindingCode::slow_link, true},
    {TestKind::latency, "latency", "pair round trip", TestTraffic::round_trip, Unit::micros,
     nullptr, FindingCode::high_latency, true},
    {TestKind::cross_rail, "cross_rail", "pair bandwidth across rails", TestTraffic::pair_exchange,
     Unit::share, &RateLimits::bandwidth, FindingCode::slow_across_rails},
    {TestKind::bisection, "bisection", "bisection", TestTraffic::flows, Unit::share,
     &RateLimits::bisection, FindingCode::low_bisection},
    {TestKind::incast, "incast", "incast", TestTraffic::flows, Unit::share, &RateLimits::incast,
     FindingCode::slow_incast},
    {TestKind::all_reduce, "all_reduce", "All-Reduce", TestTraffic::ring, Unit::share,
     &RateLimits::ring, FindingCode::slow_ring},
    {TestKind::tcp_outside, "tcp_outside", "RoCE beside TCP in another class", TestTraffic::flows,
     Unit::share, &RateLimits::tcp_outside, FindingCode::shared_queue},
    {TestKind::tcp_inside, "tcp_inside", "RoCE beside light TCP in its class", TestTraffic::flows,
     Unit::share, &RateLimits::tcp_inside, FindingCode::slow_beside_tcp},
    {TestKind::soak, "soak", "ring through the soak", TestTraffic::ring, Unit::share,
     &RateLimits::ring, FindingCode::slow_ring},
    {TestKind::host_link, "host_link", "host link", TestTraffic::flows, Unit::share,
     &RateLimits::bandwidth, FindingCode::slow_link},
    {TestKind::uplink, "uplink", "uplink", TestTraffic::flows, Unit::share, &RateLimits::bandwidth,
     FindingCode::slow_link},
});

static_assert(
    [] {
      for (std::size_t row = 0; row < kTests.size(); ++row) {
        if (static_cast<std::size_t>(kTests[row].kind) != row) {
          return false;
        }
      }
      return true;
    }(),
    "The rows of kTests must be in the order of TestKind");

constexpr const TestInfo& info_of(TestKind test) {
  return kTests.at(static_cast<std::size_t>(test));
}

}  // namespace crosstalk::analysis
