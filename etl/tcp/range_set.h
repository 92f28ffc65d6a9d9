#pragma once

#include <memory_resource>
#include <span>
#include <vector>

#include "etl/tcp/segment.h"

namespace crosstalk::etl::tcp {

// A set of stream positions, stored as sorted ranges that neither overlap nor touch. It holds a
// receiver's out-of-order data and a sender's lost data.
class RangeSet {
 public:
  explicit RangeSet(std::pmr::memory_resource* memory) : ranges_(memory) {}

  void add(Range range);
  // Returns how many positions were removed.
  Position remove(Range range);
  void clear() { ranges_.clear(); }

  std::optional<Range> containing(Position position) const;
  std::span<const Range> ranges() const { return ranges_; }
  bool empty() const { return ranges_.empty(); }

 private:
  std::pmr::vector<Range> ranges_;
};

}  // namespace crosstalk::etl::tcp
