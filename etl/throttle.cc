#include "etl/throttle.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace crosstalk::etl {
namespace {

// A portion is what the rate allows in this time, within these bounds.
constexpr double kNanosPerPortion = 250e3;
constexpr double kMinPortion = 4 * kKiB;
constexpr double kLargestPortion = 256 * kKiB;
// A thread that was kept from its core catches up, by this much at most.
constexpr Nanos kLongestCatchUp = 20ms;
constexpr Nanos kStalledPause = 100us;
constexpr int kTurnsPerPoll = 16;

}  // namespace

Throttle::Throttle(BitRate rate, std::optional<Bytes> staging, SharedRate& shared,
                   std::size_t streams)
    : shared_(shared),
      nanos_per_byte_(8e9 / rate.per_second),
      portion_(static_cast<Bytes>(
          std::clamp(kNanosPerPortion / nanos_per_byte_, kMinPortion, kLargestPortion))),
      capacity_(staging.value_or(std::numeric_limits<Bytes>::max())),
      held_(streams),
      waiting_(streams) {}

void Throttle::hold(std::size_t stream, Bytes bytes, Time now) {
  if (waiting_.empty()) {
    shared_.activate(now);
  }
  if (held_[stream] == 0) {
    waiting_.push_back(stream);
  }
  held_[stream] += bytes;
  reserve_portion(now);
}

Bytes Throttle::overflow() const { return std::max(shared_.buffered(), capacity_) - capacity_; }

void Throttle::reserve_portion(Time now) {
  if (reserved_ == 0 && !waiting_.empty()) {
    reserved_ = std::min(held_[waiting_.front()], portion_);
    const Nanos length{std::llround(static_cast<double>(reserved_) * nanos_per_byte_)};
    reserved_at_ = shared_.reserve(now - kLongestCatchUp, length);
  }
}

Time Throttle::next_release() const {
  if (waiting_.empty()) {
    return kNever;
  }
  return overflow() > 0 ? retry_at_ : std::max(reserved_at_, retry_at_);
}

bool Throttle::release(Engine& engine, Time now) {
  if (now < next_release()) {
    return false;
  }
  bool released = false;
  for (int turn = 0; turn < kTurnsPerPoll && next_release() <= now; ++turn) {
    const std::size_t stream = waiting_.front();
    waiting_.pop_front();
    released |= release_to(stream, engine, now);
    if (held_[stream] > 0) {
      waiting_.push_back(stream);
    } else if (waiting_.empty()) {
      shared_.deactivate();
    }
    reserve_portion(now);
  }
  retry_at_ = released ? now : now + kStalledPause;
  return released;
}

bool Throttle::release_to(std::size_t stream, Engine& engine, Time now) {
  const bool spills = now < reserved_at_;
  // What piled up behind a stalled connection would later leave faster than the rate.
  if (!spills && engine.unsent(stream) > portion_) {
    return false;
  }
  const Bytes bytes = std::min({held_[stream], portion_, spills ? overflow() : reserved_});
  if (bytes == 0) {
    return false;  // Another thread has just sent the overflow.
  }
  engine.send(stream, bytes);
  held_[stream] -= bytes;
  shared_.remove_buffered(bytes);
  if (spills) {
    spilled_ += bytes;
  } else {
    reserved_ -= bytes;
  }
  return true;
}

}  // namespace crosstalk::etl
