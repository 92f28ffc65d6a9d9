#pragma once

#include <optional>
#include <utility>

#include "core/plan/plan.h"
#include "etl/tcp/segment.h"

namespace crosstalk::etl::tcp {

// Tells the sender of ECN marks. RFC 3168 repeats the news until the sender has acted on it. DCTCP
// reports exactly the data that was marked (RFC 8257, section 3.2).
class MarkEcho {
 public:
  explicit MarkEcho(Congestion congestion) : exact_(congestion == Congestion::dctcp) {}

  // `unanswered` is the end of the earlier data, if that awaits an acknowledgement. Gives whether
  // this segment must be acknowledged at once.
  bool on_data(const Segment& segment, std::optional<Position> unanswered) {
    const bool marked = segment.ecn == Ecn::congested;
    const bool before = std::exchange(due_, marked || (!exact_ && due_ && !segment.has(kCwr)));
    if (exact_ && due_ != before) {
      earlier_ = unanswered;
    }
    // A sender that has just reduced its window may have too little left to draw an answer.
    return due_ != before || segment.has(kCwr);
  }

  bool due() const { return due_; }
  // Data that must be acknowledged first, with the opposite of due().
  bool has_earlier() const { return earlier_.has_value(); }
  std::optional<Position> take_earlier() { return std::exchange(earlier_, std::nullopt); }

 private:
  bool exact_;
  bool due_ = false;
  std::optional<Position> earlier_;
};

}  // namespace crosstalk::etl::tcp
