#include "core/util/spelling.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "core/util/text.h"

namespace crosstalk {
namespace {

// Returns the edit distance, counting a swap of two adjacent characters as one edit.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> before_previous(to.size() + 1);
  std::vector<std::size_t> previous(to.size() + 1);
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= from.size(); ++i) {
    before_previous.swap(previous);
    previous.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= to.size(); ++j) {
      const std::size_t change = from[i - 1] == to[j - 1] ? 0 : 1;
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, previous[j - 1] + change});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
        row[j] = std::min(row[j], before_previous[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

const std::string* nearest_choice(std::string_view given, std::span<const std::string> choices) {
  const std::string typed = lowercase(given.substr(0, 200));
  const std::string* nearest = nullptr;
  std::size_t best_distance = std::clamp<std::size_t>(typed.size() / 3, 1, 4) + 1;
  for (const std::string& choice : choices) {
    if (const auto distance = edit_distance(typed, lowercase(choice)); distance < best_distance) {
      best_distance = distance;
      nearest = &choice;
    }
  }
  return nearest;
}

}  // namespace crosstalk
