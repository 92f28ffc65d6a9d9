#include "etl/shuffle_receiver.h"

namespace crosstalk::etl {

ShuffleReceiver::ShuffleReceiver(const WorkloadPlan& workload, const Pattern& pattern,
                                 Engine& engine)
    : engine_(engine),
      first_stream_(pattern.outgoing().size()),
      pull_mode_(std::get<ShuffleSpec>(workload.spec).pull),
      limiter_(workload, pattern.incoming().size()) {
  for (std::size_t stream = first_stream_; stream < pattern.stream_count(); ++stream) {
    const BlockCursor blocks(pattern, stream, std::get<ShuffleSpec>(workload.spec).block);
    streams_.push_back({blocks, blocks});
  }
}

Bytes ShuffleReceiver::on_data(std::size_t stream, Bytes bytes) {
  Stream& state = at(stream);
  if (pull_mode_ && !state.in_part && bytes > 0) {
    state.in_part = true;
    limiter_.enqueue(stream);
    --bytes;  // The first byte is the sender's offer, not payload.
  }
  state.in_part |= bytes > 0;
  Bytes confirmations = 0;
  for (state.received_of_block += bytes; state.received_of_block >= state.receiving.size();
       state.receiving.advance()) {
    state.received_of_block -= state.receiving.size();
    state.in_part = !state.receiving.ends_part() || state.received_of_block > 0;
    confirmations += !pull_mode_ || state.receiving.ends_part() ? 1 : 0;
    if (pull_mode_) {
      limiter_.release(state.receiving.size());
    }
  }
  if (confirmations > 0) {
    engine_.send(stream, confirmations);
  }
  return bytes;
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
