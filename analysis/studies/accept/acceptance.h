#pragma once

#include <array>
#include <string>
#include <vector>

#include "analysis/format/quantity.h"
#include "analysis/report/text/run_text.h"
#include "analysis/studies/compare/run_metadata.h"

// What `crosstalk accept` found.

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
  soak
};

struct TestInfo {
  std::string_view code;
  std::string_view title;
  Unit unit;  // A share of the ceiling, which must reach its limit; or a time, which must not.
};

inline constexpr auto kTests = std::to_array<TestInfo>({
    {"bandwidth", "pair bandwidth", Unit::share},
    {"latency", "pair round trip", Unit::micros},
    {"cross_rail", "pair bandwidth across rails", Unit::share},
    {"bisection", "all pairs at once", Unit::share},
    {"incast", "incast", Unit::share},
    {"all_reduce", "All-Reduce", Unit::share},
    {"tcp_outside", "ring beside TCP in its own class", Unit::share},
    {"tcp_inside", "ring beside TCP in RoCE's class", Unit::share},
    {"soak", "ring through the soak", Unit::share},
});

constexpr const TestInfo& info_of(TestKind test) {
  return kTests.at(static_cast<std::size_t>(test));
}

// One of the two runs of a test that was repeated.
struct Try {
  std::optional<double> value;
  Verdict verdict = Verdict::none;
  std::string note;
  std::string run;
};

// One test of one pair, incast or ring.
struct TestResult {
  TestKind test = TestKind::bandwidth;
  std::vector<std::string> nics;  // In an incast, the receiver is first.
  Bytes size = 0;
  std::optional<double> value;
  std::optional<double> limit;
  std::optional<double> gigabits;
  std::vector<double> rounds;  // The value in each.
  Verdict verdict = Verdict::none;
  bool retested = false;
  std::string note;
  std::string run;         // Its folder, within the acceptance test's.
  std::vector<Try> tries;  // Both of them, if it was retested.

  // "All-Reduce of 1 GiB".
  std::string title() const;
  // "48% of the ceiling (192 Gb/s), where the limit is 90%".
  std::string text() const;
};

struct StageResult {
  std::string name;
  Verdict verdict = Verdict::none;  // None if it was skipped.
  std::string note;
  std::vector<TestResult> outcomes;
};

struct Acceptance {
  std::string version;
  std::string started_at;
  std::string command;
  std::string note;
  std::string transport;
  std::string profile;  // Its text.
  bool quick = false;
  bool emulated = false;
  std::vector<std::string> nics;
  std::vector<std::string> classes;  // How each was chosen, and what confirms it.
  std::vector<MetadataItem> facts;
  std::vector<NamedText> attachments;
  std::vector<StageResult> stages;
  std::vector<Finding> findings;  // Each fails the fabric.
  std::vector<std::string> warnings;
  RunState state = RunState::complete;
  std::string reason;  // Why it is not complete.
  Scope scope;

  bool any_stage_ran() const;
  Verdict verdict() const;
  // The outcomes with one title, for each title in the order in which they ran.
  std::vector<std::vector<const TestResult*>> by_title() const;
};

// "3 NICs over RDMA, quick".
std::string extent_of(const Acceptance& acceptance);
// For the verdict.
Sentences reasons_of(const Acceptance& acceptance);
// The first few. Each of many runs may have its own.
Sentences warnings_shown(const Acceptance& acceptance);
Table stages_table(const Acceptance& acceptance);
// A row for each title, with the median and the worst. None if nothing was measured.
std::optional<Table> outcomes_table(const Acceptance& acceptance);
std::string acceptance_to_text(const Acceptance& acceptance);

}  // namespace crosstalk::analysis
