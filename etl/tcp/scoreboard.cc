#include "etl/tcp/scoreboard.h"

#include <algorithm>

namespace crosstalk::etl::tcp {

template <typename Visit>
void Scoreboard::remove_range(Range range, Visit visit) {
  // Without retransmissions the records are in sequence order, so the search can end early.
  const bool ascending = retransmitted_in_flight_ == 0;
  for (auto sent = sent_.begin(); sent != sent_.end();) {
    if (ascending && sent->range.begin >= range.end) {
      break;
    }
    const Range overlap{std::max(range.begin, sent->range.begin),
                        std::min(range.end, sent->range.end)};
    if (overlap.empty()) {
      ++sent;
      continue;
    }
    visit(*sent, overlap);
    in_flight_ -= overlap.size();
    retransmitted_in_flight_ -= sent->retransmitted ? overlap.size() : 0;

    SentRange after = *sent;
    after.range.begin = overlap.end;
    sent->range.end = overlap.begin;
    if (sent->range.empty() && after.range.empty()) {
      sent = sent_.erase(sent);
    } else if (sent->range.empty()) {
      *sent++ = after;
    } else if (after.range.empty()) {
      ++sent;
    } else {
      sent = sent_.insert(sent + 1, after) + 1;
    }
  }
}

void Scoreboard::on_sent(Range range, Time now, const RttEstimator& rtt) {
  const bool retransmitted = !lost_.empty() && lost_.remove(range) > 0;
  in_flight_ += range.size();
  retransmitted_in_flight_ += retransmitted ? range.size() : 0;
  if (!sent_.empty()) {
    SentRange& last = sent_.back();
    if (last.range.end == range.begin && last.retransmitted == retransmitted &&
        now - last.sent_at <= rtt.smoothed() / 16) {
      last.range.end = range.end;
      return;
    }
  }
  sent_.push_back({range, now, next_order_++, retransmitted});
}

void Scoreboard::on_delivered(Range range, Time now, const RttEstimator& rtt, Delivery& delivery) {
  if (!lost_.empty()) {
    delivery.bytes += lost_.remove(range);
  }
  remove_range(range, [&](const SentRange& sent, Range overlap) {
    delivery.bytes += overlap.size();
    const Nanos elapsed = now - sent.sent_at;
    if (!sent.retransmitted) {
      delivery.rtt = elapsed;
    }
    // RFC 8985, section 6.2, step 2: an ACK this quick is for the original, not the retransmission.
    const bool ambiguous = sent.retransmitted && elapsed < rtt.minimum();
    const std::pair delivered{sent.order, overlap.end};
    if (!ambiguous && delivered > newest_delivered_) {
      newest_delivered_ = delivered;
      newest_rtt_ = elapsed;
    }
  });
}

Time Scoreboard::detect_loss(Time now, const RttEstimator& rtt) {
  const Nanos reordering_window = rtt.minimum() / 4;
  while (!sent_.empty()) {
    const SentRange& oldest = sent_.front();
    if (std::pair{oldest.order, oldest.range.begin} >= newest_delivered_) {
      break;
    }
    const Time lost_at = oldest.sent_at + newest_rtt_ + reordering_window;
    if (now < lost_at) {
      return lost_at;
    }
    mark_lost(oldest.range);
  }
  return kNever;
}

void Scoreboard::mark_lost(Range range) {
  remove_range(range, [](const SentRange&, Range) {});
  lost_.add(range);
}

void Scoreboard::mark_all_lost() {
  for (const SentRange& sent : sent_) {
    lost_.add(sent.range);
  }
  sent_.clear();
  in_flight_ = 0;
  retransmitted_in_flight_ = 0;
}

void Scoreboard::unmark_lost(Time now) {
  // They are recorded as retransmissions, because their real send times are no longer known.
  for (const Range& range : lost_.ranges()) {
    sent_.push_back({range, now, next_order_++, true});
    in_flight_ += range.size();
    retransmitted_in_flight_ += range.size();
  }
  lost_.clear();
}

}  // namespace crosstalk::etl::tcp
