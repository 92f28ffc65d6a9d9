#pragma once

#include <deque>

#include "gen/import/record.h"

// Picks the events that concern communication out of one rank's PyTorch profiler trace. Times are
// in microseconds.

namespace crosstalk::records {

struct TimeSpan {
  double begin = 0;
  double end = 0;

  auto operator<=>(const TimeSpan&) const = default;
};

struct TraceCall {
  TimeSpan time;
  CallType type;
  Bytes size = 0;
  RankGroups groups{0, 0};       // Zero where the trace does not say.
  std::uint32_t group_name = 0;  // An index into KinetoTrace::group_names.
};

struct KinetoTrace {
  bool is_whole = true;
  std::uint64_t damaged = 0;
  std::optional<std::uint32_t> rank;
  std::optional<std::uint32_t> world_size;
  std::uint32_t devices = 0;
  std::vector<std::string> group_names{""};

  // A trace describes each call in up to three ways. These are in the order of preference.
  std::deque<TraceCall> kernel_calls;
  std::deque<TraceCall> host_calls;
  std::deque<TraceCall> annotations;  // The size of an all-gather is only that of its input.

  std::deque<TraceCall> gather_outputs;  // The host's events that give the whole size of those.
  std::vector<TimeSpan> nccl_kernels;
  std::vector<TimeSpan> compute_kernels;  // Only the first million are kept.
  std::vector<TimeSpan> steps;
};

KinetoTrace read_kineto_trace(InputFile& file);

}  // namespace crosstalk::records
