#include "etl/pattern.h"

namespace crosstalk::etl {
namespace {

// The first few parts take a byte each of the remainder.
Bytes part_of(Bytes whole, Bytes parts, Bytes index) {
  return whole / parts + (index < whole % parts ? 1 : 0);
}

class Blocks {
 public:
  explicit Blocks(const WorkloadPlan& workload)
      : ranks_(workload.ranks), spec_(std::get<ShuffleSpec>(workload.spec)) {
    for (const Rank& rank : ranks_) {
      receivers_before_.push_back(receivers_);
      receivers_ += rank.receives ? 1 : 0;
    }
  }

  Bytes size(std::uint32_t from, std::uint32_t to, std::uint32_t connection) const {
    const Bytes itself = ranks_[from].receives ? 1 : 0;
    const Bytes place = receivers_before_[to] - (from < to ? itself : 0);
    return part_of(part_of(spec_.burst, receivers_ - itself, place), spec_.connections, connection);
  }

 private:
  const std::vector<Rank>& ranks_;
  const ShuffleSpec& spec_;
  std::vector<Bytes> receivers_before_;
  Bytes receivers_ = 0;
};

}  // namespace

Pattern all_to_all(const WorkloadPlan& workload, std::uint32_t rank, std::uint32_t thread) {
  const Blocks blocks(workload);
  const auto ranks = static_cast<std::uint32_t>(workload.ranks.size());
  const std::uint32_t connections = std::get<ShuffleSpec>(workload.spec).connections;
  // By the distance from sender to receiver, so that every rank deals its threads equal shares.
  const auto is_ours = [&](std::uint32_t distance, std::uint32_t connection) {
    return ((distance - 1) * connections + connection) % workload.threads == thread;
  };
  Pattern pattern;
  std::vector<Bytes> incoming_blocks;
  for (std::uint32_t connection = 0; connection < connections; ++connection) {
    // Each sender begins with its neighbour, so that a burst does not open with an incast.
    for (std::uint32_t distance = 1; distance < ranks; ++distance) {
      const std::uint32_t peer = (rank + distance) % ranks;
      if (workload.ranks[rank].sends && workload.ranks[peer].receives &&
          is_ours(distance, connection)) {
        pattern.outgoing.push_back({peer, connection});
        pattern.blocks.push_back(blocks.size(rank, peer, connection));
      }
      if (workload.ranks[peer].sends && workload.ranks[rank].receives &&
          is_ours(ranks - distance, connection)) {
        pattern.incoming.push_back({peer, connection});
        incoming_blocks.push_back(blocks.size(peer, rank, connection));
      }
    }
  }
  pattern.blocks.insert(pattern.blocks.end(), incoming_blocks.begin(), incoming_blocks.end());
  return pattern;
}

}  // namespace crosstalk::etl
