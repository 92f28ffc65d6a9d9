#include "etl/shuffle_sender.h"

namespace crosstalk::etl {

ShuffleSender::ShuffleSender(const Assignment& assignment, const Pattern& pattern, Engine& engine,
                             BurstTracker& tracker)
    : pattern_(pattern),
      engine_(engine),
      tracker_(tracker),
      thread_(assignment.thread),
      pull_mode_(std::get<ShuffleSpec>(assignment.workload.spec).pull),
      limiter_(assignment.workload, pattern.outgoing().size()) {
  const auto& spec = std::get<ShuffleSpec>(assignment.workload.spec);
  unconfirmed_parts_.resize(spec.in_flight);
  for (std::size_t stream = 0; stream < pattern.outgoing().size(); ++stream) {
    const BlockCursor blocks(pattern, stream, spec.block);
    streams_.push_back({blocks, blocks});
  }
  if (spec.rate && !streams_.empty()) {
    throttle_.emplace(*spec.rate, spec.staging, tracker.rate(), streams_.size());
  }
}

bool ShuffleSender::poll(Time now) {
  bool worked = false;
  while (begun_ < tracker_.announced()) {
    begin_burst();
    confirm_bursts(Time::min());  // This thread may have nothing to send in this burst.
    worked = true;
  }
  worked |= push_blocks(now);
  if (!closing_ && tracker_.closed()) {
    closing_ = true;
    for (std::size_t stream = 0; stream < streams_.size(); ++stream) {
      engine_.close(stream);
    }
    worked = true;
  }
  return (throttle_ && throttle_->release(engine_, now)) || worked;
}

void ShuffleSender::begin_burst() {
  const std::int64_t burst = begun_++;
  for (std::size_t stream = 0; stream < streams_.size(); ++stream) {
    const Bytes part = pattern_.part(stream, burst);
    unconfirmed_parts(burst) += part > 0 ? 1 : 0;
    if (throttle_) {
      throttle_->buffer(part);
    }
    schedule_stream(stream);
  }
}

void ShuffleSender::schedule_stream(std::size_t stream) {
  Stream& state = streams_[stream];
  if (state.scheduled || state.unsent.burst() >= begun_) {
    return;
  }
  state.scheduled = true;
  if (pull_mode_) {
    engine_.send(stream, 1);  // The offer.
  } else {
    limiter_.enqueue(stream);
  }
}

bool ShuffleSender::push_blocks(Time now) {
  bool pushed = false;
  while (const auto stream = limiter_.try_admit(
             [this](std::size_t each) { return streams_[each].unsent.size(); })) {
    send_block(*stream, now);
    streams_[*stream].scheduled = false;
    schedule_stream(*stream);
    pushed = true;
  }
  return pushed;
}

void ShuffleSender::send_block(std::size_t stream, Time now) {
  BlockCursor& unsent = streams_[stream].unsent;
  if (throttle_) {
    throttle_->hold(stream, unsent.size(), now);
  } else {
    engine_.send(stream, unsent.size());
  }
  bytes_sent_ += unsent.size();
  unsent.advance();
}

bool ShuffleSender::on_replies(std::size_t stream, Bytes replies, Time now) {
  for (Bytes reply = 0; reply < replies; ++reply) {
    if (!(pull_mode_ ? on_pull_reply(stream, now) : on_push_reply(streams_[stream], now))) {
      return false;
    }
  }
  return true;
}

bool ShuffleSender::on_push_reply(Stream& stream, Time now) {
  BlockCursor& block = stream.unconfirmed;
  if (block == stream.unsent) {
    return false;
  }
  limiter_.release(block.size());
  if (block.ends_part()) {
    confirm_part(block.burst(), now);
  }
  block.advance();
  return true;
}

bool ShuffleSender::on_pull_reply(std::size_t stream, Time now) {
  Stream& state = streams_[stream];
  // The reply is a request while the part has unsent blocks, and after that its confirmation.
  if (state.unsent.burst() != state.unconfirmed.burst()) {
    confirm_part(state.unconfirmed.burst(), now);
    state.unconfirmed = state.unsent;
    return true;
  }
  if (!state.scheduled) {
    return false;
  }
  const bool ends_part = state.unsent.ends_part();
  send_block(stream, now);
  if (ends_part) {
    state.scheduled = false;
    schedule_stream(stream);
  }
  return true;
}

void ShuffleSender::confirm_part(std::int64_t burst, Time now) {
  if (const auto due = tracker_.measured_from(burst)) {
    part_times_.record(now - *due);
  }
  --unconfirmed_parts(burst);
  confirm_bursts(now);
}

void ShuffleSender::confirm_bursts(Time now) {
  for (; confirmed_ < begun_ && unconfirmed_parts(confirmed_) == 0; ++confirmed_) {
    tracker_.confirm(thread_, now);
  }
}

void ShuffleSender::add_results(RankResult& result) const {
  result.completions = part_times_.buckets();
  result.counters.bytes_sent = static_cast<std::int64_t>(bytes_sent_);
  result.counters.bytes_spilled = throttle_ ? static_cast<std::int64_t>(throttle_->spilled()) : 0;
}

}  // namespace crosstalk::etl
