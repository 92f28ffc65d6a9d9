#include "core/model/step_timetable.h"

#include <algorithm>

namespace crosstalk {
namespace {

// Runs one rank of each stage, with fixed times for the exchanges.
class StepSimulation {
 public:
  StepSimulation(const collectives::Iteration& iteration, std::span<const Nanos> exchange_times)
      : iteration_(iteration), exchange_times_(exchange_times) {
    for (std::uint32_t stage = 0; stage < iteration.stages.size(); ++stage) {
      stages_.push_back({StepTimetable(iteration, stage * iteration.ranks_per_stage)});
      stages_.back().timetable.begin(Time{});
    }
  }

  Nanos run() {
    const std::size_t streams = iteration_.stream_count();
    for (bool progressed = true; progressed;) {
      progressed = false;
      for (std::size_t stage = 0; stage < stages_.size(); ++stage) {
        for (std::size_t stream = 0; stream < streams; ++stream) {
          progressed |= run_next_call(stage, stream);
        }
      }
    }
    return end_ - Time{};
  }

 private:
  struct SimulatedStage {
    StepTimetable timetable;
    std::array<Time, collectives::kMaxStreams> stream_free_at{};
    // When each transfer from a neighbour arrives: first those sent backward, and then forward.
    std::array<std::vector<Time>, 2> arrivals;
  };

  bool run_next_call(std::size_t index, std::size_t stream) {
    SimulatedStage& stage = stages_[index];
    const Time ready_at = stage.timetable.ready_at(stream);
    if (ready_at == kNever) {
      return false;
    }
    const collectives::Call& call = stage.timetable.next_call(stream);
    const auto hop = iteration_.exchanges[call.exchange].shape.hop;
    Time end = std::max(ready_at, stage.stream_free_at.at(stream));
    if (hop && !hop->sends) {
      const std::vector<Time>& arrivals = stage.arrivals.at(hop->forward ? 1 : 0);
      if (call.occurrence >= arrivals.size()) {
        return false;
      }
      end = std::max(end, arrivals[call.occurrence]);
    } else {
      end += exchange_times_.empty() ? 0ns : exchange_times_[call.exchange];
    }
    if (hop && hop->sends) {
      stages_[hop->forward ? index + 1 : index - 1]
          .arrivals.at(hop->forward ? 1 : 0)
          .push_back(end);
    }
    stage.stream_free_at.at(stream) = end;
    stage.timetable.finish_call(stream, end);
    end_ = std::max(end_, end);
    return true;
  }

  const collectives::Iteration& iteration_;
  std::span<const Nanos> exchange_times_;
  std::vector<SimulatedStage> stages_;
  Time end_;
};

}  // namespace

StepTimetable::StepTimetable(const collectives::Iteration& iteration, std::uint32_t rank)
    : program_(iteration.program_of(rank)),
      streams_(iteration.stream_count()),
      finished_at_(program_.calls().size()) {
  std::ranges::transform(iteration.exchanges, std::back_inserter(traffic_),
                         &collectives::Exchange::traffic);
  for (std::uint32_t number = 0; const collectives::Call& call : program_.calls()) {
    streams_[iteration.exchanges[call.exchange].stream].calls.push_back(number++);
  }
  computed_at_.reserve(program_.slices().size() + 1);
}

void StepTimetable::begin(Time now) {
  for (Stream& stream : streams_) {
    stream.finished = 0;
  }
  std::ranges::fill(finished_at_, kNever);
  waited_ = {};
  computed_at_.assign(1, now);
  schedule_ready_slices();
}

Time StepTimetable::ready_at(std::size_t stream) const {
  if (streams_[stream].finished == streams_[stream].calls.size()) {
    return kNever;
  }
  const std::size_t slices = next_call(stream).after_slices;
  return slices < computed_at_.size() ? computed_at_[slices] : kNever;
}

void StepTimetable::finish_call(std::size_t stream, Time now) {
  finished_at_[streams_[stream].calls[streams_[stream].finished++]] = now;
  schedule_ready_slices();
}

void StepTimetable::schedule_ready_slices() {
  while (!finished()) {
    const collectives::Slice& slice = program_.slices()[computed_at_.size() - 1];
    Time start = computed_at_.back();
    if (const auto call = slice.after_call) {
      if (finished_at_[*call] == kNever) {
        return;
      }
      const Nanos wait = std::max(finished_at_[*call] - start, 0ns);
      waited_.at(static_cast<std::size_t>(traffic_[program_.calls()[*call].exchange])) += wait;
      start += wait;
    }
    computed_at_.push_back(start + slice.duration);
  }
}

Nanos step_time(const collectives::Iteration& iteration, std::span<const Nanos> exchange_times) {
  return StepSimulation(iteration, exchange_times).run();
}

Nanos pipeline_bubble(const WorkloadPlan& collective) {
  const Job* job = collective.job();
  if (job == nullptr || job->layout.pp == 1) {
    return 0ns;
  }
  return step_time(collectives::iteration_of(collective)) - collective.step()->compute;
}

}  // namespace crosstalk
