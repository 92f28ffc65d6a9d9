#include "collectives/tree.h"

#include <bit>

#include "core/tree.h"

namespace crosstalk::collectives {
namespace {

// A piece waits for the whole of itself at every level, so there must be many more than levels.
Bytes piece_size_for(Bytes share, std::uint32_t ranks) {
  constexpr Bytes kLeastPiece = 32 * kKiB;
  constexpr Bytes kPiecesPerLevel = 8;
  Bytes size = kStepBytes;
  while (size > kLeastPiece && share / size < kPiecesPerLevel * std::bit_width(ranks)) {
    size /= 2;
  }
  return size;
}

}  // namespace

Schedule tree_all_reduce(const Shape& shape, const Place& place) {
  Schedule schedule;
  for (const Channel& channel : channels_of(shape, place)) {
    const TreeNode node = double_tree_node(shape.ranks, place.rank, channel.number % 2);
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

}  // namespace crosstalk::collectives
