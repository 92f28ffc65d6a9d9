#pragma once

#include <vector>

#include "collectives/link.h"
#include "collectives/payload.h"
#include "core/algorithms/schedule.h"

// Runs any schedule over any transport's links, one exchange at a time. Call begin(), then call
// advance() between the transport's poll() and flush() until finished().
//
// A CPU cannot sum at the rate of a fast NIC, and a GPU's sum costs the fabric nothing. So an
// exchange normally keeps every dependency between messages but does not touch the payload.

namespace crosstalk::collectives {

// Describes one exchange. All ranks use the same values, except for `flags`.
struct ExchangeCommand {
  std::int64_t number = 0;  // It selects the payload.
  // Whether to compute and verify the payload.
  bool sums = false;
  ControlFlags flags = 0;
  std::uint32_t routine = 0;
};

class Executor : NonMovable {
 public:
  Executor(Schedule schedule, Transport& transport, Payload payload);

  void begin(const ExchangeCommand& command);
  // Runs the steps that are ready, and returns whether there were any.
  bool advance();

  bool finished() const { return unfinished_programs_ == 0; }
  const SyncPolicy& sync_policy() const { return schedule_.sync_policy; }
  // Returns the command's flags, together with all flags received since begin().
  ControlFlags flags() const { return ImmData(flag_bits_).flags(); }
  Bytes bytes_received() const { return bytes_received_; }
  // Adds to the counters of bytes sent, bytes received and wrong elements.
  void add_counters(Counters& counters) const;

 private:
  // The progress of one program.
  struct Cursor {
    const Step* first;
    const Step* next;
    const Step* end;
    // Each is set if the program uses only one link in that direction, as a ring does.
    ReceiveLink* only_inbound = nullptr;
    SendLink* only_outbound = nullptr;
    bool relays = false;  // Whether this exchange can use run_relay_steps().
  };

  // Each runs steps until one is not ready, and returns that step.
  const Step* run_relay_steps(const Cursor& cursor);
  const Step* run_steps(const Cursor& cursor);

  bool is_ready(const Step& step) const;
  void transfer_messages(const Step& step);
  // Releases the oldest message of `link`, checks its size and keeps its flags.
  void receive(const Step& step, ReceiveLink& link);
  [[noreturn]] void fail_on_size(const Step& step, const ReceiveLink& link, ImmData imm_data) const;
  void combine(const Step& step);
  void combine_piece(const Step& step, Bytes first, Bytes size);

  Schedule schedule_;
  std::vector<SendLink*> outbound_;
  std::vector<ReceiveLink*> inbound_;
  Payload payload_;
  std::vector<std::byte> scratch_;  // Holds a sum that is not sent anywhere.
  std::vector<Cursor> cursors_;
  std::vector<std::span<Cursor>> routines_;
  std::span<Cursor> running_;
  std::size_t unfinished_programs_ = 0;

  ExchangeCommand command_;
  std::uint32_t flag_bits_ = 0;  // The flags, where they are in the word of an ImmData.

  std::int64_t wrong_ = 0;
  Bytes bytes_sent_ = 0;
  Bytes bytes_received_ = 0;
};

}  // namespace crosstalk::collectives
