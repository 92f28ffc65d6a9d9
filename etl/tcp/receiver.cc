#include "etl/tcp/receiver.h"

#include <algorithm>

namespace crosstalk::etl::tcp {
namespace {

constexpr Nanos kAcknowledgementDelay = 40ms;  // Linux's least.
// More than a window of alternate full segments makes; only a hostile peer gets here.
constexpr std::size_t kMaxHoles = 8192;

}  // namespace

void Receiver::on_data(Range range, std::span<const std::byte> payload, bool fin, Time now) {
  if (next_ <= std::ssize(head_)) {
    keep_head(range.begin, payload);
  }
  if (fin && fin_at_ == std::numeric_limits<Position>::max()) {
    fin_at_ = range.end;
  }
  range.end = range.end >= fin_at_ ? fin_at_ + 1 : range.end;

  // RFC 5681, section 4.2: at once for anything unusual, and otherwise for every second segment.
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

void Receiver::keep_head(Position begin, std::span<const std::byte> payload) {
  const Position last = std::min(begin + std::ssize(payload), 1 + std::ssize(head_));
  for (Position position = std::max(begin, next_); position < last; ++position) {
    head_[position - 1] = payload[position - begin];
  }
}

void Receiver::hold_out_of_order(Range range) {
  if (range.empty() || out_of_order_.ranges().size() >= kMaxHoles) {
    return;
  }
  out_of_order_.add(range);
  if (out_of_order_.containing(latest_[0]) != out_of_order_.containing(range.begin)) {
    std::shift_right(latest_.begin(), latest_.end(), 1);
  }
  latest_[0] = range.begin;
}

Receiver::Blocks Receiver::blocks() const {
  Blocks blocks;
  if (out_of_order_.empty()) {
    return blocks;
  }
  for (const Position position : latest_) {
    const auto block = out_of_order_.containing(position);
    if (block && std::ranges::find(blocks, *block) == blocks.end()) {
      blocks.push_back(*block);
    }
  }
  return blocks;
}

void Receiver::on_acknowledged() {
  unacknowledged_segments_ = 0;
  acknowledge_at_ = kNever;
}

}  // namespace crosstalk::etl::tcp
