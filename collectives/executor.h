#pragma once

#include <vector>

#include "collectives/link.h"
#include "collectives/payload.h"
#include "core/algorithms/schedule.h"

namespace crosstalk::collectives {

// One exchange. All ranks give the same, but for the notices.
struct ExchangeCommand {
  std::int64_t number = 0;
  // If not, it keeps every dependency, but touches no payload.
  bool sums = false;
  ControlFlags flags = 0;
  std::uint8_t routine = 0;
};

// Runs any schedule over any transport's links, one exchange at a time.
class Executor : NonMovable {
 public:
  Executor(Schedule schedule, Transport& transport, Payload payload);

  void begin(const ExchangeCommand& command);
  // Takes steps that can be taken, and says whether there was one.
  bool advance();

  bool finished() const { return unfinished_programs_ == 0; }
  const SyncPolicy& sync_policy() const { return schedule_.sync_policy; }
  // Those of its order, and all that it has heard since.
  ControlFlags flags() const { return flags_; }
  Bytes bytes_received() const { return bytes_received_; }
  // Fills in the bytes and the wrong elements.
  void count(Counters& counters) const;

 private:
  struct Cursor {
    const Step* first;
    const Step* next;
    const Step* end;
    // Where the program has just one link each way, as a ring's have.
    ReceiveLink* only_inbound = nullptr;
    SendLink* only_outbound = nullptr;
  };

  // Each gives the first step that it could not take.
  const Step* relay(const Cursor& cursor);
  const Step* work(const Cursor& cursor);

  bool is_ready(const Step& step) const;
  void take(const Step& step);
  [[noreturn]] void fail_on_size(const Step& step, std::size_t link, ImmData imm_data) const;
  void combine(const Step& step);
  void combine_piece(const Step& step, Bytes first, Bytes size);

  Schedule schedule_;
  std::vector<SendLink*> outbound_;
  std::vector<ReceiveLink*> inbound_;
  Payload payload_;
  std::vector<std::byte> scratch_;  // For an outcome that is sent nowhere.
  std::vector<Cursor> cursors_;
  std::vector<std::span<Cursor>> routines_;
  std::span<Cursor> running_;
  std::size_t unfinished_programs_ = 0;

  ExchangeCommand command_;
  ControlFlags flags_ = 0;

  std::int64_t wrong_ = 0;
  Bytes bytes_sent_ = 0;
  Bytes bytes_received_ = 0;
};

}  // namespace crosstalk::collectives
