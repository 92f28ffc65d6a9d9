#pragma once

#include <span>
#include <vector>

#include "etl/tcp/segment.h"

namespace crosstalk::etl::tcp {

// Positions, as ascending ranges that do not touch.
class RangeSet {
 public:
  RangeSet() { ranges_.reserve(kUsualMost); }

  void add(Range range);
  // Gives how many of its positions were in the set.
  Position remove(Range range);
  void clear() { ranges_.clear(); }

  std::optional<Range> containing(Position position) const;
  std::span<const Range> ranges() const { return ranges_; }
  bool empty() const { return ranges_.empty(); }

 private:
  static constexpr std::size_t kUsualMost = 32;
  std::vector<Range> ranges_;
};

}  // namespace crosstalk::etl::tcp
