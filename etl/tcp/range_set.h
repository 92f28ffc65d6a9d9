#pragma once

#include <memory_resource>
#include <span>
#include <vector>

#include "etl/tcp/segment.h"

namespace crosstalk::etl::tcp {

// Positions, as ascending ranges that do not touch.
class RangeSet {
 public:
  explicit RangeSet(std::pmr::memory_resource* memory) : ranges_(memory) {}

  void add(Range range);
  // Gives how many of its positions were in the set.
  Position remove(Range range);
  void clear() { ranges_.clear(); }

  std::optional<Range> containing(Position position) const;
  std::span<const Range> ranges() const { return ranges_; }
  bool empty() const { return ranges_.empty(); }

 private:
  std::pmr::vector<Range> ranges_;
};

}  // namespace crosstalk::etl::tcp
