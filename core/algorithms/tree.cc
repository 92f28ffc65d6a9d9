// All-Reduce over NCCL's double binary tree. Even channels use one tree, and odd channels the
// other. Partial sums go up to the root piece by piece, while the results of earlier pieces come
// down.

#include <bit>

#include "core/algorithms/algorithms.h"
#include "core/algorithms/double_tree.h"

namespace crosstalk::collectives {
namespace {

// Each level forwards a piece only when all of it has arrived. To keep the pipeline full, there
// must be many more pieces than levels.
Bytes piece_size_for(Bytes share, std::uint32_t ranks) {
  constexpr Bytes kMinPiece = 32 * kKiB;
  constexpr Bytes kPiecesPerLevel = 8;
  Bytes size = kStepBytes;
  while (size > kMinPiece && share / size < kPiecesPerLevel * std::bit_width(ranks)) {
    size /= 2;
  }
  return size;
}

Schedule tree_schedule(const CollectiveSpec& /*spec*/, const Shape& shape,
                       const ThreadPosition& position) {
  Schedule schedule;
  for (const Channel& channel : channels_of(shape, position)) {
    const TreeNode node = double_tree_node(shape.ranks, position.rank, channel.number % 2);
    const auto add_program = [&](const Step& step) {
      add_pieces(schedule.programs.emplace_back(), step, 0, channel.whole,
                 piece_size_for(channel.whole.size, shape.ranks));
    };
    Step up{.adds_input = true};
    Step down{.is_result = true};
    for (const std::uint32_t child : node.children) {
      up.from.push_back(schedule.add_inbound({child, channel.number}));
      down.to.push_back(schedule.add_outbound({child, channel.number}));
    }
    if (node.parent) {
      up.to.push_back(schedule.add_outbound({*node.parent, channel.number}));
      down.from.push_back(schedule.add_inbound({*node.parent, channel.number}));
      add_program(up);
      add_program(down);
    } else {
      add_program({.from = up.from, .to = down.to, .adds_input = true, .is_result = true});
    }
  }
  return schedule;
}

std::vector<Transfer> tree_transfers(const CollectiveSpec& /*spec*/, std::uint32_t ranks,
                                     std::uint32_t rank) {
  std::vector<Transfer> transfers;
  for (const std::uint32_t tree : {0, 1}) {
    const TreeNode node = double_tree_node(ranks, rank, tree);
    for (const std::uint32_t child : node.children) {
      transfers.push_back({child, 1, tree});
    }
    if (node.parent) {
      transfers.push_back({*node.parent, 1, tree});
    }
  }
  return transfers;
}

}  // namespace

Algorithm tree_algorithm() {
  return {.name = "tree",
          .title = "Double binary tree",
          .ops = {Op::all_reduce},
          .channel_groups = 2,
          .schedule = tree_schedule,
          .transfers = tree_transfers};
}

}  // namespace crosstalk::collectives
