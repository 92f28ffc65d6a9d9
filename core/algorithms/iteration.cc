#include "core/algorithms/iteration.h"

#include <algorithm>
#include <map>

#include "core/algorithms/job_step.h"
#include "core/algorithms/operations.h"
#include "core/algorithms/pairwise.h"

namespace crosstalk::collectives {
namespace {

// Data-parallel training exchanges a bucket when its slice of the backward pass is done.
StepProgram data_parallel_program(const TrainingStep& step) {
  StepProgram program;
  const Nanos backward = step.compute - forward_time(step.compute);
  program.compute(step.overlap ? forward_time(step.compute) : step.compute);
  for (std::uint32_t bucket = 0; bucket < step.buckets; ++bucket) {
    if (step.overlap) {
      program.compute(part_of(backward, step.buckets, bucket));
    }
    program.start(0);
  }
  program.wait_for(step.buckets - 1);
  return program;
}

// FSDP gathers a bucket's parameters before its slice of each pass, and reduce-scatters its
// gradients after its slice of the backward pass.
StepProgram fsdp_program(const TrainingStep& step, std::uint32_t scatter, std::uint32_t gather) {
  StepProgram program;
  const std::size_t slices = 2 * std::size_t{step.buckets};
  // With overlap, the next slice's parameters are fetched while this one is computed.
  const std::size_t prefetched = step.overlap ? 1 : 0;
  std::vector<std::uint32_t> gathers;
  std::uint32_t last_scatter = 0;
  for (std::uint32_t slice = 0; slice < slices; ++slice) {
    while (gathers.size() < std::min(slices, slice + prefetched + 1)) {
      gathers.push_back(program.start(gather));
    }
    program.wait_for(gathers[slice]);
    const bool is_backward = slice >= step.buckets;
    const Nanos forward = forward_time(step.compute);
    program.compute(part_of(is_backward ? step.compute - forward : forward, step.buckets,
                            slice % step.buckets));
    if (is_backward) {
      last_scatter = program.start(scatter);
    }
  }
  program.wait_for(last_scatter);
  return program;
}

// Gives the links of one exchange their numbers in a whole schedule, and adds the new ones to it.
std::vector<std::uint16_t> merge_links(std::span<const StreamKey> links, const Exchange& exchange,
                                       std::uint32_t rank, std::vector<StreamKey>& all) {
  std::map<StreamKey, std::uint16_t> known;
  for (std::uint16_t number = 0; const StreamKey& key : all) {
    known[key] = number++;
  }
  std::vector<std::uint16_t> numbers;
  for (const StreamKey& link : links) {
    const StreamKey key{exchange.groups.member(rank, link.peer),
                        exchange.first_channel + link.index};
    const auto [entry, is_new] = known.try_emplace(key, static_cast<std::uint16_t>(all.size()));
    if (is_new) {
      all.push_back(key);
    }
    numbers.push_back(entry->second);
  }
  return numbers;
}

void add_routine(Schedule routine, const Exchange& exchange, std::uint32_t rank, Schedule& whole) {
  const auto outbound = merge_links(routine.outbound, exchange, rank, whole.outbound);
  const auto inbound = merge_links(routine.inbound, exchange, rank, whole.inbound);
  whole.routines.push_back({whole.programs.size(), routine.programs.size()});
  for (Program& program : routine.programs) {
    for (Step& step : program) {
      std::ranges::transform(step.to, step.to.begin(), [&](auto link) { return outbound[link]; });
      std::ranges::transform(step.from, step.from.begin(),
                             [&](auto link) { return inbound[link]; });
    }
    whole.programs.push_back(std::move(program));
  }
  whole.staging[exchange.first_channel] = exchange.staging();
  // The last exchange of an iteration carries its control flags to every rank.
  whole.sync_policy = routine.sync_policy;
}

}  // namespace

StagingLayout Exchange::staging() const {
  if (is_pairwise(shape.op)) {
    return pairwise_staging(shape);
  }
  const bool sends_slices =
      algorithm->is_ring && shape.op != Op::broadcast && shape.protocol == Protocol::simple;
  return sends_slices
             ? StagingLayout{}
             : StagingLayout{kMaxSlots, wire_size(shape.protocol, step_data(shape.protocol))};
}

std::uint32_t StepProgram::start(std::uint32_t exchange) {
  call_counts_.resize(std::max<std::size_t>(call_counts_.size(), exchange + 1));
  calls_.push_back(
      {exchange, call_counts_[exchange]++, static_cast<std::uint32_t>(slices_.size())});
  return static_cast<std::uint32_t>(calls_.size() - 1);
}

std::size_t Iteration::stream_count() const {
  return std::ranges::max(exchanges, {}, &Exchange::stream).stream + std::size_t{1};
}

Exchange make_exchange(const Algorithm& algorithm, Shape shape, RankGroups groups) {
  shape.ranks = groups.size;
  // These are the sizes from which NCCL uses another channel.
  if (is_pairwise(shape.op)) {
    shape.min_per_channel = 64 * kKiB * (shape.op == Op::alltoall ? shape.ranks : 1);
  } else if (shape.protocol == Protocol::ll128) {
    shape.min_per_channel = 5 * kKiB;
  } else if (shape.protocol == Protocol::ll) {
    shape.min_per_channel = 4 * kKiB * (algorithm.is_ring ? shape.ranks : 1);
  }
  return {&algorithm, shape, groups};
}

Nanos part_of(Nanos whole, std::int64_t parts, std::int64_t index) {
  return whole / parts + Nanos{index < whole.count() % parts ? 1 : 0};
}

Iteration iteration_of(const WorkloadPlan& collective) {
  const auto& spec = std::get<CollectiveSpec>(collective.spec);
  if (spec.job) {
    return job_iteration(spec, *spec.job);
  }
  const auto exchange = [&](Op op) {
    return make_exchange(algorithm_of(spec),
                         {.size = spec.bucket(),
                          .max_channels = spec.channels,
                          .datatype = spec.datatype,
                          .root = spec.root,
                          .rotated_nics = collective.rotated_nics(),
                          .op = op,
                          .protocol = spec.protocol,
                          .skew = spec.skew,
                          .matrix = spec.matrix},
                         {collective.ring_size()});
  };
  const TrainingStep step = spec.step.value_or(TrainingStep{});
  if (spec.is_fsdp()) {
    return {{exchange(Op::reduce_scatter), exchange(Op::all_gather)},
            {fsdp_program(step, 0, 1)},
            collective.rank_count()};
  }
  return {{exchange(spec.op)}, {data_parallel_program(step)}, collective.rank_count()};
}

std::uint32_t channel_count(const WorkloadPlan& collective) {
  std::uint32_t count = 1;
  for (const Exchange& exchange : iteration_of(collective).exchanges) {
    count = std::max(count, channel_count(exchange.shape));
  }
  return count;
}

Schedule schedule_of(const WorkloadPlan& collective, std::uint32_t rank, std::uint32_t thread) {
  Schedule whole;
  for (const Exchange& exchange : iteration_of(collective).exchanges) {
    const ThreadPosition position{exchange.groups.position_of(rank), thread, collective.threads};
    add_routine(exchange.algorithm->schedule(exchange.shape, position), exchange, rank, whole);
  }
  return whole;
}

}  // namespace crosstalk::collectives
