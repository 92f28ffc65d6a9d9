#include "etl/pattern.h"

#include <algorithm>
#include <limits>

namespace crosstalk::etl {
namespace {

// The first few parts take a byte each of the remainder.
Bytes part_of(Bytes whole, Bytes parts, Bytes index) {
  return whole / parts + (index < whole % parts ? 1 : 0);
}

}  // namespace

Pattern::Pattern(const Assignment& assignment) {
  const WorkloadPlan& workload = assignment.workload;
  const auto& spec = std::get<ShuffleSpec>(workload.spec);
  const std::uint32_t ranks = workload.rank_count();
  for (std::uint32_t rank = 0; rank < ranks; ++rank) {
    if (workload.ranks[rank].receives) {
      receivers_.push_back(rank);
    }
  }
  incast_seed_ = spec.incast ? std::optional(assignment.seed) : std::nullopt;

  const auto is_ours = [&](std::uint32_t from, std::uint32_t to, std::uint32_t connection) {
    // By the distance from sender to receiver, so that every rank deals its threads equal shares.
    const std::uint32_t distance = (to + ranks - from) % ranks;
    return workload.ranks[from].sends && workload.ranks[to].receives &&
           ((distance - 1) * spec.connections + connection) % workload.threads == assignment.thread;
  };
  const auto stream_of = [&](std::uint32_t from, std::uint32_t to, std::uint32_t connection) {
    const Bytes whole = spec.incast ? spec.burst : divided(spec, from, to);
    return Stream{part_of(whole, spec.connections, connection), from, to};
  };
  const std::uint32_t own = assignment.rank;
  std::vector<Stream> arriving;
  for (std::uint32_t connection = 0; connection < spec.connections; ++connection) {
    // Each sender begins with its neighbour, so that a burst does not open with an incast.
    for (std::uint32_t distance = 1; distance < ranks; ++distance) {
      const std::uint32_t peer = (own + distance) % ranks;
      if (is_ours(own, peer, connection)) {
        outgoing_.push_back({peer, connection});
        streams_.push_back(stream_of(own, peer, connection));
      }
      if (is_ours(peer, own, connection)) {
        incoming_.push_back({peer, connection});
        arriving.push_back(stream_of(peer, own, connection));
      }
    }
  }
  streams_.insert(streams_.end(), arriving.begin(), arriving.end());
}

bool Pattern::receives(std::uint32_t rank) const {
  return std::ranges::binary_search(receivers_, rank);
}

Bytes Pattern::divided(const ShuffleSpec& spec, std::uint32_t from, std::uint32_t to) const {
  const Bytes others = receivers_.size() - (receives(from) ? 1 : 0);
  const Bytes place = std::ranges::lower_bound(receivers_, to) - receivers_.begin() -
                      (receives(from) && from < to ? 1 : 0);
  if (!spec.skew || spec.skew->hot_rank == from) {
    return part_of(spec.burst, others, place);
  }
  const auto usual = static_cast<Bytes>(static_cast<double>(spec.burst) /
                                        (spec.skew->factor + static_cast<double>(others - 1)));
  return to == spec.skew->hot_rank ? spec.burst - usual * (others - 1) : usual;
}

Bytes Pattern::part(std::size_t stream, std::int64_t burst) const {
  const auto& [part, from, to] = streams_[stream];
  if (!incast_seed_) {
    return part;
  }
  // The receiver that was drawn sends its own burst to the next.
  const std::size_t drawn = derive_seed(*incast_seed_, burst) % receivers_.size();
  const std::size_t target = receivers_[drawn] == from ? (drawn + 1) % receivers_.size() : drawn;
  return receivers_[target] == to ? part : 0;
}

Blocks::Blocks(const Pattern& pattern, std::size_t stream, std::optional<Bytes> largest)
    : pattern_(&pattern),
      stream_(stream),
      largest_(largest.value_or(std::numeric_limits<Bytes>::max())) {
  advance();
}

void Blocks::advance() {
  left_ -= size();
  while (left_ == 0) {
    left_ = pattern_->part(stream_, ++burst_);
  }
}

}  // namespace crosstalk::etl
