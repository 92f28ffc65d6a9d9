#include "etl/shuffle.h"

#include <algorithm>
#include <numeric>

#include "core/error.h"
#include "core/random.h"

namespace crosstalk::etl {

Shuffle::Shuffle(const Assignment& assignment, const Pattern& pattern,
                 std::unique_ptr<Engine> engine, std::shared_ptr<BurstBoard> board,
                 ClockReader clock)
    : engine_(std::move(engine)),
      clock_(std::move(clock)),
      rank_names_(assignment.rank_names),
      outgoing_count_(pattern.outgoing.size()),
      thread_(assignment.thread),
      board_(std::move(board)),
      unconfirmed_blocks_(std::get<ShuffleSpec>(assignment.workload.spec).in_flight) {
  for (const auto* keys : {&pattern.outgoing, &pattern.incoming}) {
    for (const StreamKey& key : *keys) {
      streams_.push_back({.block = pattern.blocks[streams_.size()], .peer = key.peer});
    }
  }
  const auto& spec = std::get<ShuffleSpec>(assignment.workload.spec);
  if (thread_ == 0 && assignment.workload.ranks[assignment.rank].sends) {
    bursts_.emplace(spec, derive_seed(assignment.seed, assignment.rank));
  }
  if (spec.rate && outgoing_count_ > 0) {
    const auto blocks = std::span{pattern.blocks}.first(outgoing_count_);
    const double share = static_cast<double>(std::reduce(blocks.begin(), blocks.end())) /
                         static_cast<double>(spec.burst);
    throttle_.emplace(BitRate{spec.rate->per_second * share}, outgoing_count_);
  }
}

void Shuffle::start(const Window& window) {
  window_ = window;
  if (bursts_) {
    bursts_->start(window);
  }
}

void Shuffle::stop(Time now) {
  stopped_ = true;
  if (bursts_) {
    bursts_->stop(now);
  } else if (thread_ == 0) {
    board_->close();
  }
}

bool Shuffle::poll(Time now) {
  const Activity activity = engine_->poll(now);
  if (!activity.arrivals.empty()) {
    now = clock_();
  }
  for (const Arrival& arrival : activity.arrivals) {
    take(arrival, now);
  }
  window_passed_ = now >= window_.end;
  const bool led = bursts_ && lead(*bursts_, now);
  const bool followed = follow(now);
  const bool released = throttle_ && throttle_->release(*engine_, now);
  return activity.worked || led || followed || released;
}

bool Shuffle::lead(Bursts& bursts, Time now) {
  bool worked = false;
  while (const auto confirmed = board_->confirmed_at(bursts.finished())) {
    bursts.finish_oldest(*confirmed);
    worked = true;
  }
  while (bursts.try_begin(now)) {
    board_->announce(bursts.counted_from(bursts.begun() - 1));
  }
  bursts.watch_backlog(now);
  if (stopped_ && bursts.idle()) {
    board_->close();
  }
  return worked;
}

bool Shuffle::follow(Time now) {
  bool worked = false;
  while (bursts_sent_ < board_->announced()) {
    send_burst(now);
    worked = true;
  }
  if (!closing_ && board_->closed()) {
    closing_ = true;
    for (std::size_t stream = 0; stream < outgoing_count_; ++stream) {
      engine_->close(stream);
    }
    worked = true;
  }
  return worked;
}

void Shuffle::send_burst(Time now) {
  unconfirmed_blocks(bursts_sent_++) = outgoing_count_;
  if (outgoing_count_ == 0) {
    board_->confirm(thread_, Time::min());
  }
  for (std::size_t stream = 0; stream < outgoing_count_; ++stream) {
    const Bytes block = streams_[stream].block;
    if (throttle_) {
      throttle_->hold(stream, block, now);
    } else {
      engine_->send(stream, block);
    }
    bytes_sent_ += block;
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
  if (burst >= bursts_sent_) {
    fail("{} confirmed a block that was never sent; the path damages data",
         rank_names_.at(stream.peer));
  }
  if (const auto due = board_->counted_from(burst)) {
    block_times_.record(now - *due);
  }
  if (--unconfirmed_blocks(burst) == 0) {
    board_->confirm(thread_, now);
  }
}

Wakeup Shuffle::wakeup() const {
  const Wakeup engine = engine_->wakeup();
  // Another thread's news wakes no descriptor.
  return {board_->threads() > 1 ? -1 : engine.descriptor,
          std::min({engine.at, bursts_ ? bursts_->next_begin() : kNever,
                    throttle_ ? throttle_->next_release() : kNever,
                    window_passed_ ? kNever : window_.end})};
}

Stage Shuffle::stage() const {
  if (closing_ && closed_by_peers_ == streams_.size()) {
    return Stage::drained;
  }
  if (window_passed_ && (!bursts_ || bursts_->settled())) {
    return Stage::settled;
  }
  return engine_->connected() ? Stage::connected : Stage::connecting;
}

RankResult Shuffle::result() const {
  RankResult result = bursts_ ? bursts_->result() : RankResult{};
  result.completions = block_times_.buckets();
  result.counters.bytes_sent = static_cast<std::int64_t>(bytes_sent_);
  result.counters.bytes_received = static_cast<std::int64_t>(bytes_received_);
  result.counters.bytes_measured = static_cast<std::int64_t>(bytes_measured_);
  engine_->count(result);
  return result;
}

}  // namespace crosstalk::etl
