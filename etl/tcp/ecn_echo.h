#pragma once

#include <optional>
#include <utility>

#include "core/plan/plan.h"
#include "etl/tcp/segment.h"

namespace crosstalk::etl::tcp {

// Decides when a receiver sets the ECE flag. Under RFC 3168 it is set from a congestion mark until
// the sender answers with CWR. Under DCTCP it acknowledges exactly the data that was marked (RFC
// 8257, section 3.2).
class EcnEcho {
 public:
  explicit EcnEcho(Congestion congestion) : dctcp_(congestion == Congestion::dctcp) {}

  // `unacknowledged_end` is the end of any earlier data whose ACK is still delayed. Returns whether
  // this segment must be acknowledged at once.
  bool on_data(const Segment& segment, std::optional<Position> unacknowledged_end) {
    const bool marked = segment.ecn == Ecn::congested;
    const bool previous_ece =
        std::exchange(ece_, marked || (!dctcp_ && ece_ && !segment.has(kCwr)));
    if (dctcp_ && ece_ != previous_ece) {
      pending_ack_ = unacknowledged_end;
    }
    // A sender that has just reduced its window may send too little to trigger an ACK.
    return ece_ != previous_ece || segment.has(kCwr);
  }

  bool ece() const { return ece_; }
  // A pending ACK covers the data before the marking changed. It must be sent first, with the
  // opposite of ece().
  bool has_pending_ack() const { return pending_ack_.has_value(); }
  std::optional<Position> take_pending_ack() { return std::exchange(pending_ack_, std::nullopt); }

 private:
  bool dctcp_;
  bool ece_ = false;
  std::optional<Position> pending_ack_;
};

}  // namespace crosstalk::etl::tcp
