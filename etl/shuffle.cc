#include "etl/shuffle.h"

#include <algorithm>

#include "core/error.h"
#include "core/random.h"

namespace crosstalk::etl {

Shuffle::Shuffle(const Assignment& assignment, const Pattern& pattern,
                 std::unique_ptr<Engine> engine, ClockReader clock)
    : engine_(std::move(engine)),
      clock_(std::move(clock)),
      rank_names_(assignment.rank_names),
      outgoing_count_(pattern.outgoing.size()),
      bursts_(std::get<ShuffleSpec>(assignment.workload.spec),
              derive_seed(assignment.seed, assignment.rank)),
      unconfirmed_blocks_(std::get<ShuffleSpec>(assignment.workload.spec).in_flight) {
  for (const auto* keys : {&pattern.outgoing, &pattern.incoming}) {
    for (const StreamKey& key : *keys) {
      streams_.push_back({.block = pattern.blocks[streams_.size()], .peer = key.peer});
    }
  }
}

void Shuffle::start(const Window& window) {
  window_ = window;
  if (outgoing_count_ > 0) {
    bursts_.start(window);
  }
}

void Shuffle::stop(Time now) {
  stopped_ = true;
  bursts_.stop(now);
}

bool Shuffle::poll(Time now) {
  const Activity activity = engine_->poll(now);
  if (activity.worked) {
    now = clock_();
  }
  for (const Arrival& arrival : activity.arrivals) {
    take(arrival, now);
  }
  bool worked = activity.worked;
  while (bursts_.try_begin(now)) {
    send_burst();
    worked = true;
  }
  bursts_.watch_backlog(now);
  window_passed_ = now >= window_.end;

  if (stopped_ && !closing_ && bursts_.idle()) {
    closing_ = true;
    for (std::size_t stream = 0; stream < outgoing_count_; ++stream) {
      engine_->close(stream);
    }
    worked = true;
  }
  return worked;
}

void Shuffle::send_burst() {
  unconfirmed_blocks(bursts_.begun() - 1) = outgoing_count_;
  for (std::size_t stream = 0; stream < outgoing_count_; ++stream) {
    engine_->send(stream, streams_[stream].block);
    bytes_sent_ += streams_[stream].block;
  }
}

void Shuffle::take(const Arrival& arrival, Time now) {
  Stream& stream = streams_[arrival.stream];
  const bool outgoing = arrival.stream < outgoing_count_;
  if (outgoing) {
    for (Bytes confirmation = 0; confirmation < arrival.bytes; ++confirmation) {
      take_confirmation(stream, now);
    }
  } else {
    take_payload(arrival.stream, arrival.bytes, now);
  }
  if (!arrival.closed) {
    return;
  }
  if (outgoing ? !closing_ : stream.received % stream.block != 0) {
    fail("{} closed a connection in mid-burst; check that host", rank_names_.at(stream.peer));
  }
  ++closed_by_peers_;
  if (!outgoing) {
    engine_->close(arrival.stream);
  }
}

void Shuffle::take_payload(std::size_t stream, Bytes bytes, Time now) {
  Stream& incoming = streams_[stream];
  const Bytes blocks_before = incoming.received / incoming.block;
  incoming.received += bytes;
  bytes_received_ += bytes;
  bytes_measured_ += window_.contains(now) ? bytes : 0;
  if (const Bytes completed = incoming.received / incoming.block - blocks_before; completed > 0) {
    engine_->send(stream, completed);
  }
}

void Shuffle::take_confirmation(Stream& stream, Time now) {
  const auto burst = static_cast<std::int64_t>(stream.received++);
  if (burst >= bursts_.begun()) {
    fail("{} confirmed a block that was never sent; the path damages data",
         rank_names_.at(stream.peer));
  }
  bursts_.time_block(burst, now);
  if (--unconfirmed_blocks(burst) == 0) {
    bursts_.finish_oldest(now);
  }
}

Wakeup Shuffle::wakeup() const {
  return {engine_->descriptor(),
          std::min(bursts_.next_begin(), window_passed_ ? kNever : window_.end)};
}

Stage Shuffle::stage() const {
  if (closing_ && closed_by_peers_ == streams_.size()) {
    return Stage::drained;
  }
  if (window_passed_ && (outgoing_count_ == 0 || bursts_.settled())) {
    return Stage::settled;
  }
  return engine_->connected() ? Stage::connected : Stage::connecting;
}

RankResult Shuffle::result() const {
  RankResult result = bursts_.result();
  result.counters.bytes_sent = static_cast<std::int64_t>(bytes_sent_);
  result.counters.bytes_received = static_cast<std::int64_t>(bytes_received_);
  result.counters.bytes_measured = static_cast<std::int64_t>(bytes_measured_);
  result.counters.ring_drops = engine_->ring_drops();
  return result;
}

}  // namespace crosstalk::etl
