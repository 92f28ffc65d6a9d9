#pragma once

#include <cstdint>
#include <optional>
#include <vector>

// NCCL's double binary tree: two trees over the same ranks, in which most ranks are a leaf of one
// tree and an inner node of the other.

namespace crosstalk {

struct TreeNode {
  std::optional<std::uint32_t> parent;
  std::vector<std::uint32_t> children;  // At most two.
};

// Returns a rank's neighbours in tree 0 or 1. The leaves of tree 0 are the odd ranks. Tree 1 is its
// mirror image or, for an odd number of ranks, tree 0 shifted by one rank.
TreeNode double_tree_node(std::uint32_t ranks, std::uint32_t rank, std::uint32_t tree);

}  // namespace crosstalk
