#pragma once

#include <array>
#include <string>
#include <vector>

#include "analysis/verdict/summary.h"

// A collective at a series of sizes, in nccl-tests' terms.

namespace crosstalk::analysis {

// nccl-tests' -a, and the figure under `rank_mean_us` that each value picks.
inline constexpr auto kAverages = std::to_array<std::string_view>({"first", "mean", "min", "max"});
// By Datatype.
inline constexpr auto kNcclTypeNames =
    std::to_array<std::string_view>({"float", "half", "bfloat16", "int32"});

struct SweepPlan {
  Plan plan;  // The collective is its first workload, and the rest are load.
  Bytes min_size = 32 * kMiB;
  Bytes max_size = 32 * kMiB;
  Bytes step_bytes = kMiB;
  std::uint32_t step_factor = 1;
  std::vector<Bytes> sizes;  // Rounded, and repeated for each cycle.
  std::size_t average = 1;
  bool shows_wrong = true;
  std::optional<Nanos> timeout;  // Of one measurement.
  std::vector<std::string> notes;

  const WorkloadPlan& workload() const { return plan.workloads.front(); }
  const CollectiveSpec& spec() const { return std::get<CollectiveSpec>(workload().spec); }
};

struct SweepCell {
  double time_us = 0;
  double algbw = 0;  // This and the next: in GB/s.
  double busbw = 0;
  std::int64_t wrong = 0;
  std::int64_t iterations = 0;
  std::optional<BitRate> load;  // The goodput of the shuffles beside it.
};

struct SweepRow {
  Bytes size = 0;
  Bytes count = 0;
  std::array<SweepCell, 2> cells;  // Out of place, and in place.
};

struct SweepDoubt {
  Finding finding;
  std::vector<Bytes> sizes;
};

struct SweepReport {
  SweepPlan sweep;  // With its ports and ceiling.
  std::vector<SweepRow> rows;
  std::vector<SweepDoubt> doubts;
  RunState state = RunState::complete;
  std::string reason;
  Verdict verdict = Verdict::none;  // The worst of its measurements. It has no check to pass.
  Scope scope;                      // That of the largest size, which loads the links most.

  // From the summary of one phase. Throws if its iterations did not all finish.
  SweepCell read_cell(const Summary& summary);
  void add_row(Bytes size, const std::array<SweepCell, 2>& cells);

  std::int64_t wrong() const;
  std::optional<double> mean_busbw() const;
};

std::string sweep_header(const SweepPlan& sweep);
std::string sweep_row(const SweepPlan& sweep, const SweepRow& row);
std::string sweep_footer(const SweepReport& report);

}  // namespace crosstalk::analysis
