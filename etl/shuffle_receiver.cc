#include "etl/shuffle_receiver.h"

#include <algorithm>
#include <utility>

namespace crosstalk::etl {

ShuffleReceiver::ShuffleReceiver(const Assignment& assignment, const Pattern& pattern,
                                 Engine& engine)
    : engine_(engine),
      first_stream_(pattern.outgoing().size()),
      pull_mode_(std::get<ShuffleSpec>(assignment.workload.spec).pull),
      limiter_(assignment.workload, pattern.incoming().size()),
      random_(derive_seed(assignment.seed, assignment.rank, assignment.thread)) {
  for (std::size_t stream = first_stream_; stream < pattern.stream_count(); ++stream) {
    const BlockCursor blocks(pattern, stream,
                             std::get<ShuffleSpec>(assignment.workload.spec).block);
    streams_.push_back({blocks, blocks});
  }
}

Bytes ShuffleReceiver::on_data(std::size_t stream, Bytes bytes) {
  Stream& state = at(stream);
  Bytes payload = 0;
  Bytes confirmations = 0;
  while (bytes > 0) {
    if (!std::exchange(state.in_part, true) && pull_mode_) {
      // Offers reach every receiver in much the same order. If blocks were requested in that order,
      // all receivers would wait for the same few senders.
      limiter_.enqueue_anywhere(stream, random_);
      --bytes;  // The first byte is the sender's offer, not payload.
    }
    const Bytes taken = std::min(bytes, state.receiving.size() - state.received_of_block);
    bytes -= taken;
    payload += taken;
    state.received_of_block += taken;
    if (state.received_of_block < state.receiving.size()) {
      break;
    }
    state.received_of_block = 0;
    state.in_part = !state.receiving.ends_part();
    confirmations += !pull_mode_ || state.receiving.ends_part() ? 1 : 0;
    if (pull_mode_) {
      limiter_.release(state.receiving.size());
    }
    state.receiving.advance();
  }
  if (confirmations > 0) {
    engine_.send(stream, confirmations);
  }
  return payload;
}

bool ShuffleReceiver::request_blocks() {
  bool requested = false;
  while (const auto stream = limiter_.try_admit(
             [this](std::size_t each) { return at(each).next_to_request.size(); })) {
    BlockCursor& block = at(*stream).next_to_request;
    engine_.send(*stream, 1);  // The request.
    if (!block.ends_part()) {
      limiter_.enqueue(*stream);
    }
    block.advance();
    requested = true;
  }
  return requested;
}

}  // namespace crosstalk::etl
