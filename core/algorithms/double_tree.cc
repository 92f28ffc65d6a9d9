#include "core/algorithms/double_tree.h"

#include <bit>

namespace crosstalk {
namespace {

// A node's height in the tree is given by its lowest set bit. Node 0 is the root.
std::uint32_t parent_of(std::uint32_t node, std::uint32_t nodes) {
  const std::uint32_t height = 1U << std::countr_zero(node);
  const std::uint32_t above = (node - height) | (2 * height);
  return above < nodes ? above : node - height;
}

}  // namespace

TreeNode double_tree_node(std::uint32_t ranks, std::uint32_t rank, std::uint32_t tree) {
  const bool mirrored = tree == 1 && ranks % 2 == 0;
  const std::uint32_t shift = tree == 1 && !mirrored ? 1 : 0;
  const auto rank_of = [&](std::uint32_t node) {
    return mirrored ? ranks - 1 - node : (node + shift) % ranks;
  };
  const std::uint32_t own_node = mirrored ? ranks - 1 - rank : (rank + ranks - shift) % ranks;
  TreeNode node;
  if (own_node != 0) {
    node.parent = rank_of(parent_of(own_node, ranks));
  }
  for (std::uint32_t distance = 1; distance < ranks; distance *= 2) {
    if (distance < own_node && parent_of(own_node - distance, ranks) == own_node) {
      node.children.push_back(rank_of(own_node - distance));
    }
    if (own_node + distance < ranks && parent_of(own_node + distance, ranks) == own_node) {
      node.children.push_back(rank_of(own_node + distance));
    }
  }
  return node;
}

}  // namespace crosstalk
