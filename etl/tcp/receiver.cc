#include "etl/tcp/receiver.h"

#include <algorithm>

namespace crosstalk::etl::tcp {
namespace {

constexpr Nanos kAcknowledgementDelay = 40ms;  // This is Linux's minimum delayed-ACK time.
// Losing every second full segment of a window makes fewer holes. Only a hostile peer reaches this.
constexpr std::size_t kMaxHoles = 8192;

}  // namespace

void Receiver::on_data(Range range, std::span<const std::byte> payload, bool fin, Time now) {
  if (next_ <= std::ssize(greeting_)) {
    store_greeting(range.begin, payload);
  }
  if (fin && fin_at_ == std::numeric_limits<Position>::max()) {
    fin_at_ = range.end;
  }
  range.end = range.end >= fin_at_ ? fin_at_ + 1 : range.end;

  // RFC 5681, section 4.2: acknowledge every second segment, and anything unusual at once.
  if (range.begin != next_ || !out_of_order_.empty() || fin || ++unacknowledged_segments_ >= 2) {
    acknowledge_now();
  } else {
    acknowledge_at_ = std::min(acknowledge_at_, now + kAcknowledgementDelay);
  }

  if (range.begin > next_) {
    hold_out_of_order(range);
    return;
  }
  next_ = std::max(next_, range.end);
  if (!out_of_order_.empty()) {
    next_ = out_of_order_.containing(next_).value_or(Range{.end = next_}).end;
    out_of_order_.remove({0, next_});
  }
}

void Receiver::store_greeting(Position begin, std::span<const std::byte> payload) {
  const Position last = std::min(begin + std::ssize(payload), 1 + std::ssize(greeting_));
  for (Position position = std::max(begin, next_); position < last; ++position) {
    greeting_[position - 1] = payload[position - begin];
  }
}

void Receiver::hold_out_of_order(Range range) {
  if (range.empty() || out_of_order_.ranges().size() >= kMaxHoles) {
    return;
  }
  out_of_order_.add(range);
  if (out_of_order_.containing(recent_blocks_[0]) != out_of_order_.containing(range.begin)) {
    std::shift_right(recent_blocks_.begin(), recent_blocks_.end(), 1);
  }
  recent_blocks_[0] = range.begin;
}

Receiver::SackRanges Receiver::sack_ranges() const {
  SackRanges sack_ranges;
  if (out_of_order_.empty()) {
    return sack_ranges;
  }
  for (const Position position : recent_blocks_) {
    const auto block = out_of_order_.containing(position);
    if (block && std::ranges::find(sack_ranges, *block) == sack_ranges.end()) {
      sack_ranges.push_back(*block);
    }
  }
  return sack_ranges;
}

void Receiver::on_acknowledgement_sent() {
  unacknowledged_segments_ = 0;
  acknowledge_at_ = kNever;
}

}  // namespace crosstalk::etl::tcp
