#include "etl/inbox.h"

namespace crosstalk::etl {

Inbox::Inbox(const WorkloadPlan& workload, const Pattern& pattern, Engine& engine)
    : engine_(engine),
      first_(pattern.outgoing().size()),
      pulls_(std::get<ShuffleSpec>(workload.spec).pull),
      turns_(workload, pattern.incoming().size()) {
  for (std::size_t stream = first_; stream < pattern.stream_count(); ++stream) {
    const Blocks blocks(pattern, stream, std::get<ShuffleSpec>(workload.spec).block);
    streams_.push_back({blocks, blocks});
  }
}

Bytes Inbox::take(std::size_t stream, Bytes bytes) {
  Stream& own = at(stream);
  if (pulls_ && !own.in_part && bytes > 0) {
    own.in_part = true;
    turns_.wait(stream);
    --bytes;  // The offer.
  }
  own.in_part |= bytes > 0;
  Bytes confirmations = 0;
  for (own.arrived += bytes; own.arrived >= own.arriving.size(); own.arriving.advance()) {
    own.arrived -= own.arriving.size();
    own.in_part = !own.arriving.ends_part() || own.arrived > 0;
    confirmations += !pulls_ || own.arriving.ends_part() ? 1 : 0;
    if (pulls_) {
      turns_.land(own.arriving.size());
    }
  }
  if (confirmations > 0) {
    engine_.send(stream, confirmations);
  }
  return bytes;
}

bool Inbox::pull_blocks() {
  bool asked = false;
  while (const auto stream =
             turns_.take([this](std::size_t each) { return at(each).unasked.size(); })) {
    Blocks& block = at(*stream).unasked;
    engine_.send(*stream, 1);
    if (!block.ends_part()) {
      turns_.wait(*stream);
    }
    block.advance();
    asked = true;
  }
  return asked;
}

}  // namespace crosstalk::etl
