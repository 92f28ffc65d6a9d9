// Reads PyTorch profiler traces, one for each rank. The step comes from the first trace with calls.

#include <algorithm>
#include <cmath>

#include "core/model/volumes.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/import/formats.h"
#include "gen/import/kineto_events.h"

namespace crosstalk::records {
namespace {

Nanos from_micros(double micros) { return from_seconds(std::clamp(micros / 1e6, 0.0, 3600.0)); }

// An annotation gives an all-gather's input. Its output is in the host's event around it, or else
// its group is taken to be all ranks.
void complete_gathers(KinetoTrace& trace) {
  std::ranges::sort(trace.gather_outputs, {}, &TraceCall::time);
  for (TraceCall& call : trace.annotations) {
    if (call.type.op != Op::all_gather || call.size == 0) {
      continue;
    }
    const auto later =
        std::ranges::upper_bound(trace.gather_outputs, call.time.begin, {},
                                 [](const TraceCall& each) { return each.time.begin; });
    const bool is_known =
        later != trace.gather_outputs.begin() && std::prev(later)->time.end >= call.time.begin;
    const Bytes ranks =
        is_known ? std::prev(later)->size / call.size : trace.world_size.value_or(1);
    call.groups.size = static_cast<std::uint32_t>(std::min<Bytes>(ranks, kMaxRecordedRanks));
    call.size = std::min(call.size * call.groups.size, kMaxCollectiveSize);
  }
}

// Returns the calls in the order of their start. The host's events get their kernels' times if the
// two can be paired.
std::deque<TraceCall> calls_in(KinetoTrace& trace) {
  complete_gathers(trace);
  const bool are_kernels = !trace.kernel_calls.empty();
  std::deque<TraceCall> calls =
      std::move(trace.host_calls.empty() ? trace.annotations : trace.host_calls);
  if (are_kernels) {
    calls = std::move(trace.kernel_calls);
  }
  std::ranges::sort(calls, {}, &TraceCall::time);
  std::ranges::sort(trace.nccl_kernels);
  for (std::size_t index = 0; !are_kernels && index < calls.size(); ++index) {
    TimeSpan& time = calls[index].time;
    time = calls.size() == trace.nccl_kernels.size() ? trace.nccl_kernels[index]
                                                     : TimeSpan{time.begin, time.begin};
  }
  return calls;
}

// Merges the spans in which any compute kernel ran.
std::vector<TimeSpan> busy_spans(std::vector<TimeSpan> kernels) {
  std::ranges::sort(kernels);
  std::vector<TimeSpan> merged;
  for (const TimeSpan& kernel : kernels) {
    if (!merged.empty() && kernel.begin <= merged.back().end) {
      merged.back().end = std::max(merged.back().end, kernel.end);
    } else {
      merged.push_back(kernel);
    }
  }
  return merged;
}

bool is_mostly_overlapped(TimeSpan call, std::span<const TimeSpan> busy) {
  double overlapped = 0;
  for (auto span = std::ranges::upper_bound(busy, call.begin, {}, &TimeSpan::end);
       span != busy.end() && span->begin < call.end; ++span) {
    overlapped += std::min(span->end, call.end) - std::max(span->begin, call.begin);
  }
  return 2 * overlapped > call.end - call.begin;
}

// Returns the middle one of the profiler's steps that have a call.
std::optional<TimeSpan> typical_step(std::vector<TimeSpan> steps,
                                     const std::deque<TraceCall>& calls) {
  std::ranges::sort(steps);
  std::erase_if(steps, [&](const TimeSpan& step) {
    const auto first = std::ranges::lower_bound(
        calls, step.begin, {}, [](const TraceCall& call) { return call.time.begin; });
    return first == calls.end() || first->time.begin >= step.end;
  });
  return steps.empty() ? std::nullopt : std::optional(steps[steps.size() / 2]);
}

void take_step(KinetoTrace& trace, const std::deque<TraceCall>& calls, TrainingRecord& training) {
  const std::optional<TimeSpan> step = typical_step(trace.steps, calls);
  const std::vector<TimeSpan> busy = busy_spans(std::move(trace.compute_kernels));
  double clock = step ? step->begin : calls.front().time.begin;
  for (const TraceCall& call : calls) {
    if ((step && (call.time.begin < step->begin || call.time.begin >= step->end)) ||
        call.type.kind != CallKind::operation || training.calls.size() == kMaxKeptCalls) {
      continue;
    }
    const bool overlaps = is_mostly_overlapped(call.time, busy);
    training.calls.push_back({{.compute = from_micros(call.time.begin - clock),
                               .op = call.type.op,
                               .size = call.size,
                               .groups = call.groups,
                               .overlap = overlaps},
                              overlaps ? 0ns : from_micros(call.time.end - call.time.begin)});
    clock = std::max(clock, overlaps ? call.time.begin : call.time.end);
  }
  if (step) {
    training.final_compute = from_micros(step->end - clock);
  }
}

class KinetoReader final : public RecordReader {
 public:
  void read(InputFile& file, Record& record) override {
    KinetoTrace trace = read_kineto_trace(file);
    record.damaged += trace.damaged + (trace.is_whole ? 0 : 1);
    if (!trace.is_whole) {
      record.warnings.push_back(fmt::format(
          "The JSON of {} is cut short or invalid, so only the events before that were read.",
          printable(file.name())));
    }
    const std::deque<TraceCall> calls = calls_in(trace);
    for (const TraceCall& call : calls) {
      count_call(call.type, call.size,
                 counter_.of(trace.group_names[call.group_name], trace.rank.value_or(0)));
      lacks_sizes_ &= call.size == 0;
    }
    if (training_.calls.empty() && !calls.empty()) {
      training_.gpus = trace.world_size;
      if (trace.devices > 1) {
        training_.gpus_per_host = trace.devices;
      }
      take_step(trace, calls, training_);
    }
  }

  void finish(const RecordHints& /*hints*/, Record& record) override {
    if (lacks_sizes_ && !training_.calls.empty()) {
      fail(
          "the trace names its collectives, but not their sizes; profile with record_shapes=True, "
          "or "
          "with a newer PyTorch");
    }
    training_.totals = counter_.totals();
    record.training = std::move(training_);
  }

 private:
  OperationCounter counter_;
  TrainingRecord training_;
  bool lacks_sizes_ = true;
};

bool is_kineto_trace(std::string_view head) {
  return trim(head).starts_with('{') && head.find("\"traceEvents\"") != std::string_view::npos;
}

}  // namespace

Format kineto_format() {
  return {RecordFormat::kineto, "a PyTorch profiler trace", is_kineto_trace,
          new_reader<KinetoReader>};
}

}  // namespace crosstalk::records
