#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/format/table.h"
#include "analysis/format/text_format.h"
#include "analysis/report/text/run_text.h"
#include "analysis/studies/accept/link_results.h"
#include "analysis/studies/accept/test_kinds.h"
#include "analysis/studies/compare/run_metadata.h"

// The results of `crosstalk accept`, and their text for a terminal. gen/commands/accept fills in an
// `Acceptance`. It is stored as accept.json, from which `report` and `compare` read it back.

namespace crosstalk::analysis {

// One of the two runs of a test that was repeated.
struct TestTry {
  std::optional<double> value;
  Verdict verdict = Verdict::none;
  std::string note;
  std::string run;
};

// The result of one test on one path, pair, incast group or ring.
struct TestResult {
  TestKind test = TestKind::bandwidth;
  std::vector<std::string> nics;  // In an incast, the receiver is first.
  Bytes size = 0;
  std::optional<double> value;  // In the test's unit: a share of the ceiling, or microseconds.
  std::optional<double> limit;
  std::optional<double> gigabits;  // The measured rate in Gb/s.
  std::vector<double> rounds;      // The value in each round.
  Verdict verdict = Verdict::none;
  bool retested = false;
  std::string note;
  std::string run;             // The run's folder, inside the acceptance test's folder.
  std::vector<TestTry> tries;  // Both tries if the test was repeated, and otherwise empty.
  // The switches that the flows were steered through, in order. Empty if they were not steered.
  std::vector<std::string> via;
  // Where RoCE and TCP compete for a port, TCP's share of its ceiling. `value` is RoCE's.
  std::optional<double> tcp_share;

  // For example, "All-Reduce of 1 GiB".
  std::string title() const;
  // For example, "48% of the ceiling (192 Gb/s), where the limit is 90%".
  std::string text() const;
  // For example, "h1, h9 via leaf1, spine2, leaf3".
  std::string path_text() const;
  // Whether it did not pass on its first try.
  bool needs_attention() const { return retested || verdict > Verdict::pass; }
};

// The result with the median value, which is the lower of two in the middle. Null if none of them
// has a value.
const TestResult* median_result(std::span<const TestResult* const> results);

struct StageResult {
  std::string name;
  Verdict verdict = Verdict::none;  // `none` if the stage was skipped.
  std::string note;
  std::vector<TestResult> outcomes;
  std::vector<std::string> left_out;  // The NICs that it skipped, because they failed earlier.

  // The note, and then the NICs that were left out.
  std::string full_note() const;
};

// The test that --retest continued. Results that were kept from it have its folder in their `run`.
struct EarlierTest {
  std::string folder;  // Relative to this test's folder.
  std::string started_at;
  std::vector<Finding> findings;
};

struct Acceptance {
  std::string version;
  std::string started_at;
  std::string command;
  std::string note;
  std::string transport;
  std::string profile;  // The limits and load settings in effect, as TOML.
  bool quick = false;
  bool emulated = false;
  std::vector<std::string> nics;
  std::vector<std::string> classes;  // How each DSCP was chosen, and whether counters confirm it.
  std::vector<MetadataItem> facts;   // Each NIC's driver, firmware and settings, for `compare`.
  std::vector<NamedText> attachments;
  std::vector<StageResult> stages;
  std::vector<Finding> findings;  // Any finding makes the verdict `fail`.
  std::vector<std::string> warnings;
  RunState state = RunState::complete;
  std::string reason;  // Why the test stopped, if it is not complete.
  Scope scope;
  FabricResults fabric;
  // What a reader must know before signing, although it broke no limit, such as a starved class.
  std::vector<std::string> remarks;
  // The DSCPs that were used, which --retest reuses.
  std::optional<Dscp> roce_dscp;
  std::optional<Dscp> tcp_dscp;
  std::optional<EarlierTest> earlier;

  bool any_stage_ran() const;
  Verdict verdict() const;
  // Groups the results by `TestResult::title`, in the order in which the tests ran.
  std::vector<std::vector<const TestResult*>> results_by_title() const;
};

// For example, "3 NICs over RDMA, with --quick".
std::string extent_of(const Acceptance& acceptance);
// What qualifies the verdict in every output: the links tested, the oversubscription, the NICs that
// stages left out, the remarks, and what became of an earlier test's findings.
Sentences qualifications_of(const Acceptance& acceptance);
// Whether the test finished, its qualifications, and the verdicts of its stages.
Sentences outcome_sentences(const Acceptance& acceptance);
// The sentences under the verdict: the causes and what to do, the outcome, and the scope.
Sentences reasons_of(const Acceptance& acceptance);
// Returns only the first few warnings, because each of hundreds of runs may add its own.
Sentences warnings_to_show(const Acceptance& acceptance);
Table stages_table(const Acceptance& acceptance);
// One row for each title, with its worst and median results. Further rows give the worst result's
// path, and TCP's share. Empty if nothing was measured.
std::optional<Table> measurements_table(const Acceptance& acceptance);
std::string acceptance_to_text(const Acceptance& acceptance);

}  // namespace crosstalk::analysis
