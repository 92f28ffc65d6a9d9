#include "etl/outbox.h"

namespace crosstalk::etl {

Outbox::Outbox(const Assignment& assignment, const Pattern& pattern, Engine& engine,
               BurstTracker& tracker)
    : pattern_(pattern),
      engine_(engine),
      tracker_(tracker),
      thread_(assignment.thread),
      pulled_(std::get<ShuffleSpec>(assignment.workload.spec).pull),
      turns_(assignment.workload, pattern.outgoing().size()) {
  const auto& spec = std::get<ShuffleSpec>(assignment.workload.spec);
  open_parts_.resize(spec.in_flight);
  for (std::size_t stream = 0; stream < pattern.outgoing().size(); ++stream) {
    const Blocks blocks(pattern, stream, spec.block);
    streams_.push_back({blocks, blocks});
  }
  if (spec.rate && !streams_.empty()) {
    throttle_.emplace(*spec.rate, spec.staging, tracker.rate(), streams_.size());
  }
}

bool Outbox::poll(Time now) {
  bool worked = false;
  while (begun_ < tracker_.announced()) {
    begin_burst();
    confirm_bursts(Time::min());  // This thread may have no part in it.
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

void Outbox::begin_burst() {
  const std::int64_t burst = begun_++;
  for (std::size_t stream = 0; stream < streams_.size(); ++stream) {
    const Bytes part = pattern_.part(stream, burst);
    open_parts(burst) += part > 0 ? 1 : 0;
    if (throttle_) {
      throttle_->buffer(part);
    }
    engage(stream);
  }
}

void Outbox::engage(std::size_t stream) {
  Stream& own = streams_[stream];
  if (own.engaged || own.unsent.burst() >= begun_) {
    return;
  }
  own.engaged = true;
  if (pulled_) {
    engine_.send(stream, 1);
  } else {
    turns_.wait(stream);
  }
}

bool Outbox::push_blocks(Time now) {
  bool pushed = false;
  while (const auto stream =
             turns_.take([this](std::size_t each) { return streams_[each].unsent.size(); })) {
    send_block(*stream, now);
    streams_[*stream].engaged = false;
    engage(*stream);
    pushed = true;
  }
  return pushed;
}

void Outbox::send_block(std::size_t stream, Time now) {
  Blocks& unsent = streams_[stream].unsent;
  if (throttle_) {
    throttle_->hold(stream, unsent.size(), now);
  } else {
    engine_.send(stream, unsent.size());
  }
  bytes_sent_ += unsent.size();
  unsent.advance();
}

bool Outbox::take_replies(std::size_t stream, Bytes replies, Time now) {
  for (Bytes reply = 0; reply < replies; ++reply) {
    if (!(pulled_ ? take_pulled_reply(stream, now) : take_pushed_reply(streams_[stream], now))) {
      return false;
    }
  }
  return true;
}

bool Outbox::take_pushed_reply(Stream& stream, Time now) {
  Blocks& block = stream.unconfirmed;
  if (block == stream.unsent) {
    return false;
  }
  turns_.land(block.size());
  if (block.ends_part()) {
    confirm_part(block.burst(), now);
  }
  block.advance();
  return true;
}

bool Outbox::take_pulled_reply(std::size_t stream, Time now) {
  Stream& own = streams_[stream];
  if (!own.engaged) {
    return false;
  }
  if (own.unsent.burst() == own.unconfirmed.burst()) {
    send_block(stream, now);
    return true;
  }
  confirm_part(own.unconfirmed.burst(), now);
  own.unconfirmed = own.unsent;
  own.engaged = false;
  engage(stream);
  return true;
}

void Outbox::confirm_part(std::int64_t burst, Time now) {
  if (const auto due = tracker_.counted_from(burst)) {
    part_times_.record(now - *due);
  }
  --open_parts(burst);
  confirm_bursts(now);
}

void Outbox::confirm_bursts(Time now) {
  for (; confirmed_ < begun_ && open_parts(confirmed_) == 0; ++confirmed_) {
    tracker_.confirm(thread_, now);
  }
}

void Outbox::count(RankResult& result) const {
  result.completions = part_times_.buckets();
  result.counters.bytes_sent = static_cast<std::int64_t>(bytes_sent_);
  result.counters.bytes_spilled = throttle_ ? static_cast<std::int64_t>(throttle_->spilled()) : 0;
}

}  // namespace crosstalk::etl
