#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "analysis/verdict/summary.h"

// The plan and results of `crosstalk sweep`, which times one collective at a series of sizes and
// prints them as nccl-tests does. The command calls `read_cell` after each measurement, and
// `add_row` after the two measurements of each size.

namespace crosstalk::analysis {

// The metric under `rank_mean_us` that each value of nccl-tests' -a flag selects.
inline constexpr auto kAverages = std::to_array<std::string_view>({"first", "mean", "min", "max"});
// The names that nccl-tests gives to the data types, indexed by `Datatype`.
inline constexpr auto kNcclTypeNames = std::to_array<std::string_view>(
    {"float", "half", "bfloat16", "int32", "int8", "uint8", "f8e4m3", "f8e5m2"});

struct SweepPlan {
  Plan plan;  // The first workload is the collective. Any others are background load.
  Bytes min_size = 32 * kMiB;
  Bytes max_size = 32 * kMiB;
  Bytes step_bytes = kMiB;
  std::uint32_t step_factor = 1;
  std::vector<Bytes> sizes;  // One for each row: rounded to whole elements, and repeated per cycle.
  std::size_t average = 1;   // An index into `kAverages`.
  bool shows_wrong = true;   // If false, the #wrong column prints N/A instead of 0.
  std::optional<Nanos> timeout;  // The limit for one measurement.
  std::vector<std::string> notes;
  bool repeats_forever = false;
  bool shows_iterations = false;    // A comment after each row gives the spread of its iterations.
  std::uint32_t required_nics = 1;  // Each host must have at least this many.
  std::optional<std::uint32_t> groups;  // If set, each of this many rails runs by itself.
  std::optional<double> min_busbw;      // NCCL_TESTS_MIN_BW, in GB/s.

  const WorkloadPlan& workload() const { return plan.workloads.front(); }
  const CollectiveSpec& spec() const { return std::get<CollectiveSpec>(workload().spec); }
  // The collective's spec at each of `sizes`. Until the ports are known, they count as 400G.
  std::vector<CollectiveSpec> specs() const;
  // Call it once the ranks are on their NICs. It rounds the sizes so that they divide among the
  // ranks, and throws if the hosts' NICs do not fit the flags.
  void fit_to_ranks();
};

// One measurement, which fills half of a row.
struct SweepCell {
  double time_us = 0;
  double algbw = 0;  // In GB/s.
  double busbw = 0;  // In GB/s.
  std::int64_t wrong = 0;
  std::int64_t iterations = 0;
  std::optional<BitRate> load;  // The total goodput of the background shuffles.
  double median_us = 0;
  double max_us = 0;
};

struct SweepRow {
  Bytes size = 0;
  Bytes count = 0;                 // The "count (elements)" column.
  std::array<SweepCell, 2> cells;  // The out-of-place and in-place columns.
};

// A finding that makes the rates unreliable at some sizes.
struct SweepCaveat {
  Finding finding;
  std::vector<Bytes> sizes;
};

struct SweepReport {
  SweepPlan sweep;  // Includes the ports that the agents chose, and their ceiling.
  std::vector<SweepRow> rows;
  std::vector<SweepCaveat> caveats;
  RunState state = RunState::complete;
  std::string reason;
  Verdict verdict = Verdict::none;  // The worst of all measurements, and of `min_busbw`.
  Scope scope;                      // Taken from the largest size, which loads the links most.

  // Reads one measurement from the summary of its phase, and updates the caveats, verdict and
  // scope. Throws if its iterations did not all finish.
  SweepCell read_cell(const Summary& summary);
  void add_row(Bytes size, const std::array<SweepCell, 2>& cells);

  std::int64_t wrong() const;
  std::optional<double> mean_busbw() const;
  // As in nccl-tests, 90% of the limit is enough. Returns nothing if there is no limit.
  std::optional<bool> meets_min_busbw() const;
};

// The values of the columns type, redop and root.
struct SweepColumns {
  std::string_view type;
  std::string_view redop;
  std::int64_t root = -1;
};
SweepColumns sweep_columns(const SweepPlan& sweep);
// Whether the cell's count of wrong elements is shown, and not N/A.
bool shows_wrong(const SweepPlan& sweep, const SweepRow& row, const SweepCell& cell);

// A rank, as nccl-tests lists a GPU.
struct SweepDevice {
  std::uint32_t group = 0;
  std::string host;
  std::uint32_t number = 0;  // Its position on its host.
  std::string pci_address;
  std::string name;
};
std::vector<SweepDevice> sweep_devices(const SweepPlan& sweep);

std::string sweep_header(const SweepPlan& sweep);
std::string sweep_row(const SweepPlan& sweep, const SweepRow& row);
std::string sweep_footer(const SweepReport& report);

}  // namespace crosstalk::analysis
