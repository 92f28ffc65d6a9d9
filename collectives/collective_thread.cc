#include "collectives/collective_thread.h"

namespace crosstalk::collectives {
namespace {

// All exchanges of a stream are among the same ranks.
Payload payload_of(const Assignment& assignment, const Exchange& exchange) {
  // This is more than a core's caches hold, so a larger buffer would be read no more slowly.
  constexpr Bytes kMaxInputBytes = 64 * kMiB;
  const auto& spec = std::get<CollectiveSpec>(assignment.workload.spec);
  return {spec.datatype, exchange.groups.position_of(assignment.rank), exchange.groups.size,
          assignment.seed, spec.always_reduce ? std::min(exchange.shape.size, kMaxInputBytes) : 0};
}

// Moves one stream's programs out of `whole`. The routines of other streams are left empty.
Schedule take_stream(Schedule& whole, const Iteration& iteration, std::size_t stream) {
  Schedule own{
      .outbound = whole.outbound, .inbound = whole.inbound, .sync_policy = whole.sync_policy};
  for (std::size_t exchange = 0; const auto& [first, count] : whole.routines) {
    const std::size_t taken = iteration.exchanges[exchange++].stream == stream ? count : 0;
    own.routines.push_back({own.programs.size(), taken});
    std::ranges::move(std::span{whole.programs}.subspan(first, taken),
                      std::back_inserter(own.programs));
  }
  return own;
}

}  // namespace

CollectiveThread::CollectiveThread(ThreadParts& parts)
    : transport_(std::move(parts.transport)),
      barrier_(std::move(parts.barrier)),
      clock_(std::move(parts.clock)),
      always_reduce_(std::get<CollectiveSpec>(parts.assignment.workload.spec).always_reduce) {
  for (std::size_t stream = 0; stream < parts.iteration.stream_count(); ++stream) {
    const auto first = std::ranges::find(parts.iteration.exchanges, stream, &Exchange::stream);
    executors_.emplace_back(take_stream(parts.schedule, parts.iteration, stream), *transport_,
                            payload_of(parts.assignment, *first));
  }
}

Bytes CollectiveThread::bytes_received() const {
  Bytes total = 0;
  for (const Executor& executor : executors_) {
    total += executor.bytes_received();
  }
  return total;
}

WorkloadState CollectiveThread::main_state(bool settled) const {
  if (barrier_->phase_ended() && transport_->all_sent()) {
    return WorkloadState::drained;
  }
  if (settled) {
    return WorkloadState::settled;
  }
  return transport_->connected() ? WorkloadState::connected : WorkloadState::connecting;
}

RankResult CollectiveThread::with_counters(RankResult result) const {
  for (const Executor& executor : executors_) {
    executor.add_counters(result.counters);
  }
  result.counters.sum_ns = sum_time_.count();
  transport_->count(result);
  return result;
}

bool CollectiveThread::advance_and_time_sums(Executor& executor) {
  const Time before = clock_();
  const bool progressed = executor.advance();
  sum_time_ += progressed && window_.contains(before) ? clock_() - before : Nanos::zero();
  return progressed;
}

}  // namespace crosstalk::collectives
