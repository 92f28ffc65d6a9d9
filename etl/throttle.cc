#include "etl/throttle.h"

#include <algorithm>
#include <cmath>

namespace crosstalk::etl {
namespace {

// A portion is what the rate allows in this time, within these bounds.
constexpr double kNanosPerPortion = 250e3;
constexpr double kLeastPortion = 4 * kKiB;
constexpr double kLargestPortion = 256 * kKiB;
// A thread that was kept from its core catches up, by this much at most.
constexpr Nanos kLongestCatchUp = 20ms;
constexpr Nanos kStalledPause = 100us;
constexpr int kTurnsPerPoll = 16;

}  // namespace

Throttle::Throttle(BitRate rate, std::size_t streams)
    : nanos_per_byte_(8e9 / rate.per_second),
      portion_(static_cast<Bytes>(
          std::clamp(kNanosPerPortion / nanos_per_byte_, kLeastPortion, kLargestPortion))),
      held_(streams),
      waiting_(streams) {}

void Throttle::hold(std::size_t stream, Bytes bytes, Time now) {
  if (waiting_.empty()) {
    free_at_ = std::max(free_at_, now);  // Idle time earns nothing.
  }
  if (held_[stream] == 0) {
    waiting_.push_back(stream);
  }
  held_[stream] += bytes;
}

Time Throttle::next_release() const {
  if (waiting_.empty()) {
    return kNever;
  }
  return buffered_ > capacity_ ? retry_at_ : std::max(free_at_, retry_at_);
}

bool Throttle::release(Engine& engine, Time now) {
  free_at_ = std::max(free_at_, now - kLongestCatchUp);
  if (now < next_release()) {
    return false;
  }
  bool released = false;
  for (int turn = 0; turn < kTurnsPerPoll && next_release() <= now; ++turn) {
    const std::size_t stream = waiting_.front();
    waiting_.pop_front();
    const bool spills = now < free_at_;
    // What piled up behind a stalled connection would later leave faster than the rate.
    if (spills || engine.unsent(stream) <= portion_) {
      const Bytes bytes = std::min({held_[stream], portion_, buffered_ - (spills ? capacity_ : 0)});
      engine.send(stream, bytes);
      held_[stream] -= bytes;
      buffered_ -= bytes;
      if (spills) {
        spilled_ += bytes;
      } else {
        free_at_ += Nanos{std::llround(static_cast<double>(bytes) * nanos_per_byte_)};
      }
      released = true;
    }
    if (held_[stream] > 0) {
      waiting_.push_back(stream);
    }
  }
  retry_at_ = released ? now : now + kStalledPause;
  return released;
}

}  // namespace crosstalk::etl
