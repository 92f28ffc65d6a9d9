#pragma once

#include <vector>

#include "collectives/link.h"
#include "collectives/payload.h"
#include "collectives/schedule.h"

namespace crosstalk::collectives {

// One exchange. All ranks give the same, but for the notices.
struct Order {
  std::int64_t number = 0;
  // If not, it keeps every dependency, but touches no payload.
  bool sums = false;
  Notices notices = 0;
  std::uint8_t routine = 0;
};

// Runs any schedule over any transport's links, one exchange at a time.
class Executor : Pinned {
 public:
  Executor(Schedule schedule, Transport& transport, Payload payload);

  void begin(const Order& order);
  // Takes steps that can be taken, and says whether there was one.
  bool advance();

  bool finished() const { return unfinished_programs_ == 0; }
  const Hearsay& hearsay() const { return schedule_.hearsay; }
  // Those of its order, and all that it has heard since.
  Notices notices() const { return notices_; }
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
  [[noreturn]] void fail_on_size(const Step& step, std::size_t link, Label label) const;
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

  Order order_;
  Notices notices_ = 0;

  std::int64_t wrong_ = 0;
  Bytes bytes_sent_ = 0;
  Bytes bytes_received_ = 0;
};

}  // namespace crosstalk::collectives
