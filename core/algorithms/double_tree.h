#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace crosstalk {

struct TreeNode {
  std::optional<std::uint32_t> parent;
  std::vector<std::uint32_t> children;  // At most two.
};

// A rank's place in tree 0 or 1 of NCCL's double binary tree. The leaves of the first are the odd
// ranks. The second is the first mirrored, or for an odd count shifted by one.
TreeNode double_tree_node(std::uint32_t ranks, std::uint32_t rank, std::uint32_t tree);

}  // namespace crosstalk
