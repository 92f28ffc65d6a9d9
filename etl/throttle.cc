#include "etl/throttle.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace crosstalk::etl {
namespace {

// A quantum is the number of bytes that the rate allows in this time, within these bounds.
constexpr double kNanosPerQuantum = 250e3;
constexpr double kMinQuantum = 4 * kKiB;
constexpr double kMaxQuantum = 256 * kKiB;
// A thread that was descheduled may catch up on at most this much sending time.
constexpr Nanos kMaxCatchUp = 20ms;
constexpr Nanos kMaxRetryDelay = 100us;
constexpr int kMaxReleasesPerPoll = 16;

}  // namespace

Throttle::Throttle(BitRate rate, std::optional<Bytes> staging, SharedRate& shared,
                   std::size_t streams)
    : shared_(shared),
      nanos_per_byte_(8e9 / rate.per_second),
      quantum_(static_cast<Bytes>(
          std::clamp(kNanosPerQuantum / nanos_per_byte_, kMinQuantum, kMaxQuantum))),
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
  reserve_quantum(now);
}

Nanos Throttle::time_for(Bytes bytes) const {
  return Nanos{std::llround(static_cast<double>(bytes) * nanos_per_byte_)};
}

Bytes Throttle::overflow() const { return std::max(shared_.buffered(), capacity_) - capacity_; }

void Throttle::reserve_quantum(Time now) {
  if (reserved_ == 0 && !waiting_.empty()) {
    reserved_ = std::min(held_[waiting_.front()], quantum_);
    reserved_at_ = shared_.reserve(now - kMaxCatchUp, time_for(reserved_));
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
  for (int attempt = 0; attempt < kMaxReleasesPerPoll && next_release() <= now; ++attempt) {
    const std::size_t stream = waiting_.front();
    waiting_.pop_front();
    released |= release_to(stream, engine, now);
    if (held_[stream] > 0) {
      waiting_.push_back(stream);
    } else if (waiting_.empty()) {
      shared_.deactivate();
    }
    reserve_quantum(now);
  }
  // A stalled connection holds little more than a quantum, and must not run out before the retry.
  retry_at_ = released ? now : now + std::min(time_for(quantum_), kMaxRetryDelay);
  return released;
}

bool Throttle::release_to(std::size_t stream, Engine& engine, Time now) {
  const bool spills = now < reserved_at_;
  // Do not queue more on a stalled connection: that backlog would later leave faster than the rate.
  if (!spills && engine.unsent(stream) > quantum_) {
    return false;
  }
  const Bytes bytes = std::min({held_[stream], quantum_, spills ? overflow() : reserved_});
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
