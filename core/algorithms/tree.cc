// All-Reduce over NCCL's double binary tree. Half of the channels use one tree, and half the other.
// Partial sums go up to the root piece by piece, while the results of earlier pieces come down.
//
// On hosts with several NICs the trees join the hosts, and each host's ranks form a chain below the
// one whose NIC the channel uses.

#include <bit>

#include "core/algorithms/algorithms.h"
#include "core/algorithms/double_tree.h"

namespace crosstalk::collectives {
namespace {

constexpr std::uint32_t kTrees = 2;

TreeNode node_on_channel(const Shape& shape, std::uint32_t channel, std::uint32_t rank) {
  const std::uint32_t nics = shape.rotated_nics;
  const ChannelOrder order{nics, channel};
  const std::uint32_t place = order.place_of(rank);
  TreeNode node;
  if (place % nics > 0) {
    node.parent = order.rank_at(place - 1);
  } else {
    node = double_tree_node(shape.ranks / nics, place / nics, channel / nics % kTrees);
    node.parent = node.parent ? std::optional(order.rank_at(*node.parent * nics)) : std::nullopt;
    for (std::uint32_t& child : node.children) {
      child = order.rank_at(child * nics);
    }
  }
  if ((place + 1) % nics > 0) {
    node.children.push_back(order.rank_at(place + 1));
  }
  return node;
}

// Each level forwards a piece only when all of it has arrived. Under LL128, NCCL shrinks the pieces
// of a small size to keep the pipeline full. Under the other protocols it does not.
Bytes piece_size_of(const Shape& shape) {
  Bytes size = step_data(shape.protocol);
  if (shape.protocol != Protocol::ll128) {
    return size;
  }
  const double per_host = shape.rotated_nics;
  const double levels = std::bit_width(shape.ranks / shape.rotated_nics) + 0.1 * per_host;
  const Bytes share = shape.size / channel_count(shape);
  for (const auto& [pieces_per_level, floor] : {std::pair{64, 128 * kKiB}, {16, 32 * kKiB}}) {
    for (Bytes pieces = share / size;
         size > floor && static_cast<double>(pieces) < levels * pieces_per_level / per_host;
         pieces = share / size) {
      size /= 2;
    }
  }
  return size - size % unit_of(shape.protocol).data;
}

Schedule tree_schedule(const Shape& shape, const ThreadPosition& position) {
  Schedule schedule;
  for (const Channel& channel : channels_of(shape, position)) {
    const TreeNode node = node_on_channel(shape, channel.number, position.rank);
    const auto add_program = [&](const Step& step) {
      add_pieces(schedule.programs.emplace_back(), step, channel.whole, piece_size_of(shape),
                 shape.protocol);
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

std::vector<Transfer> tree_transfers(const Shape& shape, std::uint32_t rank) {
  std::vector<Transfer> transfers;
  for (std::uint32_t group = 0; group < kTrees * shape.rotated_nics; ++group) {
    const TreeNode node = node_on_channel(shape, group, rank);
    for (const std::uint32_t child : node.children) {
      transfers.push_back({child, 1, group});
    }
    if (node.parent) {
      transfers.push_back({*node.parent, 1, group});
    }
  }
  return transfers;
}

}  // namespace

Algorithm tree_algorithm() {
  return {.name = "tree",
          .title = "Double binary tree",
          .ops = {Op::all_reduce},
          .channel_groups = kTrees,
          .schedule = tree_schedule,
          .transfers = tree_transfers};
}

}  // namespace crosstalk::collectives
