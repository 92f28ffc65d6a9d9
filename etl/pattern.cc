#include "etl/pattern.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/model/shuffle_rails.h"

namespace crosstalk::etl {
namespace {

// Divides `whole` evenly. The first few parts each get one byte of the remainder.
Bytes part_of(Bytes whole, Bytes parts, Bytes index) {
  return whole / parts + (index < whole % parts ? 1 : 0);
}

}  // namespace

Pattern::Pattern(const Assignment& assignment) {
  const WorkloadPlan& workload = assignment.workload;
  const auto& spec = std::get<ShuffleSpec>(workload.spec);
  const std::uint32_t ranks = ranks_per_rail(workload);
  const std::uint32_t own = assignment.rank % ranks;
  const std::uint32_t first_on_rail = assignment.rank - own;
  for (std::uint32_t rank = 0; rank < ranks; ++rank) {
    if (workload.ranks[rank].receives) {
      receivers_.push_back(rank);
    }
  }
  incast_seed_ = spec.incast ? std::optional(assignment.seed) : std::nullopt;
  connections_ = spec.connections;
  stage_bursts_ = bursts_of(spec.stages);
  for (const Stage& stage : spec.stages) {
    stage_shares_.emplace_back(stage, ranks, workload.rails);
  }

  const auto on_this_thread = [&](std::uint32_t from, std::uint32_t to, std::uint32_t connection) {
    // Assigning by the distance between the ranks spreads every rank's connections evenly over its
    // threads.
    const std::uint32_t distance = (to + ranks - from) % ranks;
    return workload.ranks[from].sends && workload.ranks[to].receives &&
           ((distance - 1) * spec.connections + connection) % workload.threads == assignment.thread;
  };
  const auto stream_of = [&](std::uint32_t from, std::uint32_t to, std::uint32_t connection) {
    const Bytes whole = spec.incast ? spec.burst : bytes_for_receiver(spec, from, to);
    return Stream{part_of(whole, spec.connections, connection), from, to};
  };
  std::vector<Stream> incoming_streams;
  for (std::uint32_t connection = 0; connection < spec.connections; ++connection) {
    // Each sender begins with its neighbour, so that a burst does not open with an incast.
    for (std::uint32_t distance = 1; distance < ranks; ++distance) {
      const std::uint32_t peer = (own + distance) % ranks;
      if (on_this_thread(own, peer, connection)) {
        outgoing_.push_back({first_on_rail + peer, connection});
        streams_.push_back(stream_of(own, peer, connection));
      }
      if (on_this_thread(peer, own, connection)) {
        incoming_.push_back({first_on_rail + peer, connection});
        incoming_streams.push_back(stream_of(peer, own, connection));
      }
    }
  }
  streams_.insert(streams_.end(), incoming_streams.begin(), incoming_streams.end());
}

bool Pattern::receives(std::uint32_t rank) const {
  return std::ranges::binary_search(receivers_, rank);
}

Bytes Pattern::bytes_for_receiver(const ShuffleSpec& spec, std::uint32_t from,
                                  std::uint32_t to) const {
  const Bytes others = receivers_.size() - (receives(from) ? 1 : 0);
  const Bytes index = std::ranges::lower_bound(receivers_, to) - receivers_.begin() -
                      (receives(from) && from < to ? 1 : 0);
  if (!spec.skew || spec.skew->hot_rank == from) {
    return part_of(spec.burst, others, index);
  }
  const auto normal_share = static_cast<Bytes>(
      static_cast<double>(spec.burst) / (spec.skew->factor + static_cast<double>(others - 1)));
  return to == spec.skew->hot_rank ? spec.burst - normal_share * (others - 1) : normal_share;
}

Bytes Pattern::part(std::size_t stream, std::int64_t burst) const {
  const auto& [part, from, to] = streams_[stream];
  if (!stage_bursts_.empty()) {
    // Every part has at least one byte, so that BlockCursor always finds a next block.
    const StageShares& shares = stage_shares_[stage_bursts_[burst % stage_bursts_.size()].stage];
    return std::max<Bytes>(std::llround(shares.bytes_between(from, to) / connections_), 1);
  }
  if (!incast_seed_) {
    return part;
  }
  // All senders pick the same random receiver. That rank sends its own burst to the next receiver.
  const std::size_t drawn = derive_seed(*incast_seed_, burst) % receivers_.size();
  const std::size_t target = receivers_[drawn] == from ? (drawn + 1) % receivers_.size() : drawn;
  return receivers_[target] == to ? part : 0;
}

BlockCursor::BlockCursor(const Pattern& pattern, std::size_t stream, std::optional<Bytes> max_block)
    : pattern_(&pattern),
      stream_(stream),
      max_block_(max_block.value_or(std::numeric_limits<Bytes>::max())) {
  advance();
}

void BlockCursor::advance() {
  left_in_part_ -= size();
  while (left_in_part_ == 0) {
    left_in_part_ = pattern_->part(stream_, ++burst_);
  }
}

}  // namespace crosstalk::etl
