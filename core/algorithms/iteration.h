#pragma once

#include <optional>
#include <vector>

#include "core/algorithms/algorithms.h"

// One iteration of a collective as data: its operations on groups of ranks, the compute between
// them, and what waits for what. A plain collective, a training step and a job are all cases of it.
//
// It is modelled on a GPU's streams. The compute stream runs one slice after another. Each
// communicator has a stream that runs one call after another. A call starts when the slices before
// it are done, and a slice may wait for a call. Computing only takes time, and uses no CPU.

namespace crosstalk::collectives {

inline constexpr std::size_t kMaxStreams = 16;

// One operation with its size, which every group of ranks runs among its own members.
struct Exchange {
  const Algorithm* algorithm = nullptr;
  Shape shape;
  RankGroups groups;
  TrafficKind traffic = TrafficKind::data;
  std::uint8_t stream = 0;
  // This is added to its channels' numbers. Exchanges with the same value share their links.
  std::uint32_t first_channel = 0;

  std::uint32_t channel_groups() const { return algorithm->channel_groups * shape.rotated_nics; }
  StagingLayout staging() const;
};

struct Call {
  std::uint32_t exchange = 0;
  std::uint32_t occurrence = 0;    // How many calls of the same exchange come before it.
  std::uint32_t after_slices = 0;  // It starts once this many slices are done.
};

struct Slice {
  Nanos duration{};
  std::optional<std::uint32_t> after_call;
};

// What one rank does in an iteration. Its last slice waits for its last call, and takes no time.
class StepProgram {
 public:
  // These three add to the program, in the order of a GPU's commands.
  void compute(Nanos duration) { slices_.push_back({duration}); }
  // Returns the number of the call.
  std::uint32_t start(std::uint32_t exchange);
  void wait_for(std::uint32_t call) { slices_.push_back({0ns, call}); }

  const std::vector<Slice>& slices() const { return slices_; }
  const std::vector<Call>& calls() const { return calls_; }
  std::uint32_t calls_of(std::size_t exchange) const {
    return exchange < call_counts_.size() ? call_counts_[exchange] : 0;
  }

 private:
  std::vector<Slice> slices_;
  std::vector<Call> calls_;
  std::vector<std::uint32_t> call_counts_;
};

struct Iteration {
  std::vector<Exchange> exchanges;
  // One program for each stage of a pipeline. The ranks are divided evenly among the stages.
  std::vector<StepProgram> stages;
  std::uint32_t ranks_per_stage = 1;

  const StepProgram& program_of(std::uint32_t rank) const {
    return stages.at(rank / ranks_per_stage);
  }
  std::size_t stream_count() const;
};

// The result refers to the collective's matrix, if it has one.
Iteration iteration_of(const WorkloadPlan& collective);

// Sets the fields of `shape` that follow from its others and from the algorithm.
Exchange make_exchange(const Algorithm& algorithm, Shape shape, RankGroups groups);
// One of `parts` nearly equal parts, which add up to `whole` exactly.
Nanos part_of(Nanos whole, std::int64_t parts, std::int64_t index);
// The forward pass takes a third of the compute time, and the backward pass takes the rest.
constexpr Nanos forward_time(Nanos compute) { return compute / 3; }

// The most channels that any of the collective's exchanges uses.
std::uint32_t channel_count(const WorkloadPlan& collective);

// Returns one thread's schedule, with a routine for each exchange. Peers are numbered as in the
// whole workload.
Schedule schedule_of(const WorkloadPlan& collective, std::uint32_t rank, std::uint32_t thread);

}  // namespace crosstalk::collectives
