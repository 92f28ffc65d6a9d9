#include "etl/tcp/range_set.h"

#include <algorithm>

namespace crosstalk::etl::tcp {

void RangeSet::add(Range range) {
  if (range.empty()) {
    return;
  }
  const auto first = std::ranges::lower_bound(ranges_, range.begin, {}, &Range::end);
  const auto last = std::ranges::upper_bound(ranges_, range.end, {}, &Range::begin);
  if (first == last) {
    ranges_.insert(first, range);
    return;
  }
  *first = {std::min(first->begin, range.begin), std::max((last - 1)->end, range.end)};
  ranges_.erase(first + 1, last);
}

Position RangeSet::remove(Range range) {
  const auto first = std::ranges::upper_bound(ranges_, range.begin, {}, &Range::end);
  const auto last = std::ranges::lower_bound(ranges_, range.end, {}, &Range::begin);
  if (range.empty() || first >= last) {
    return 0;
  }
  Position removed = 0;
  for (const Range& held : std::span{first, last}) {
    removed += std::min(held.end, range.end) - std::max(held.begin, range.begin);
  }
  const Range before{first->begin, range.begin};
  const Range after{range.end, (last - 1)->end};
  ranges_.erase(first, last);
  add(before);
  add(after);
  return removed;
}

std::optional<Range> RangeSet::containing(Position position) const {
  const auto found = std::ranges::upper_bound(ranges_, position, {}, &Range::end);
  if (found == ranges_.end() || found->begin > position) {
    return std::nullopt;
  }
  return *found;
}

}  // namespace crosstalk::etl::tcp
