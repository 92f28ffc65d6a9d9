#include "core/runtime/flow_end.h"

#include <algorithm>

#include "core/util/error.h"

namespace crosstalk {

FlowEnd::FlowEnd(const SteadyFlow& flow, const Assignment& assignment)
    : flow_(flow),
      sends_(assignment.rank == kSender),
      interval_(from_seconds(seconds_for(flow.message, flow.rate))),
      window_time_(interval_ * flow.window) {}

void FlowEnd::connect() {
  connect_until_ = Clock::now() + kMaxConnectTime;
  open();
}

void FlowEnd::start(const Window& window) {
  window_ = window;
  next_message_ = sends_ ? window.start : kNever;
}

bool FlowEnd::poll(Time now) {
  // wakeup() asks for a poll twice as often as this, so a longer gap means that the host stalled.
  if (now - last_poll_ > window_time_ / 2) {
    stalled_ += std::max(std::min(now, window_.end) - std::max(last_poll_, window_.begin), 0ns);
  }
  last_poll_ = now;
  if (!failure_.empty()) {
    return false;
  }
  try {
    const bool worked = exchange(now);
    return send_due_messages(now) || worked;
  } catch (const Error& error) {
    failure_ = error.problem().cause;
    failed_in_time_ = now < window_.end;
    return false;
  }
}

bool FlowEnd::may_send() const {
  return failure_.empty() && drain_until_ == kNever && last_poll_ < window_.end && is_open() &&
         sent_ - acknowledged_ < flow_.window;
}

bool FlowEnd::send_due_messages(Time now) {
  const std::uint64_t sent_before = sent_;
  while (next_message_ <= now && may_send()) {
    send_message();
    ++sent_;
    // After a delay, the sender makes up for one window at most.
    next_message_ = std::max(next_message_, now - window_time_) + interval_;
  }
  return sent_ != sent_before;
}

void FlowEnd::on_acknowledged(std::uint64_t messages, Time now) {
  acknowledged_ += messages;
  measured_ += window_.contains(now) ? messages : 0;
}

Wakeup FlowEnd::wakeup() const {
  Wakeup wakeup = failure_.empty() ? transport_wakeup() : Wakeup{};
  wakeup.at =
      std::min({wakeup.at, may_send() ? next_message_ : kNever, last_poll_ + window_time_ / 4});
  return wakeup;
}

WorkloadState FlowEnd::state() const {
  const bool is_idle = sent_ == acknowledged_ || !failure_.empty();
  if (drain_until_ != kNever && (is_idle || last_poll_ >= drain_until_)) {
    return WorkloadState::drained;
  }
  if (last_poll_ >= window_.end) {
    return WorkloadState::settled;
  }
  const bool is_waiting = sends_ && !is_open() && failure_.empty() && last_poll_ < connect_until_;
  return is_waiting ? WorkloadState::connecting : WorkloadState::connected;
}

RankResult FlowEnd::result() const {
  RankResult result{.flow = FlowEndResult{.sent = sent_ * flow_.message,
                                          .delivered = measured_ * flow_.message,
                                          .stalled = stalled_}};
  if (failed_in_time_) {
    result.flow.failure = failure_;
  } else if (sends_ && !is_open()) {
    result.flow.failure = describe_unconnected();
  }
  add_transport_results(result);
  return result;
}

}  // namespace crosstalk
