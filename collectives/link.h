#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/algorithms/schedule.h"
#include "core/algorithms/staging.h"
#include "core/results/histogram.h"
#include "core/runtime/workload.h"
#include "core/util/owned.h"

// The interface between the executor and a transport (verbs, TCP or shared memory).
//
// Each end of a link is a pair of message counters over a ring of slots, and does no I/O.
// The executor advances one counter and the transport advances the other, so there is no virtual
// call for each message. Messages use the slots in turn.

namespace crosstalk::collectives {

// Flags that mark an iteration. They travel with the data, as iteration_sync.h explains.
using ControlFlags = std::uint8_t;
inline constexpr ControlFlags kFirstMeasured = 1;
// The iteration after this one verifies the sums.
inline constexpr ControlFlags kFirstUnmeasured = 2;
inline constexpr ControlFlags kLastIteration = 4;

// The 32 bits of immediate data that travel with a message. As in NCCL they hold its size, which
// leaves the top byte free for the control flags.
class ImmData {
 public:
  ImmData() = default;
  explicit ImmData(std::uint32_t word) : word_(word) {}
  ImmData(Bytes size, ControlFlags flags)
      : word_(static_cast<std::uint32_t>(size) | std::uint32_t{flags} << kSizeBits) {}

  std::uint32_t word() const { return word_; }
  Bytes size() const { return word_ & ((1U << kSizeBits) - 1); }
  ControlFlags flags() const { return static_cast<ControlFlags>(word_ >> kSizeBits); }

 private:
  static constexpr int kSizeBits = 24;
  std::uint32_t word_ = 0;
};

// The staging buffer of one end of a link, and the immediate data of each slot.
class Slots : NonMovable {
 protected:
  Slots(std::byte* staging, StagingLayout layout) : staging_(staging), layout_(layout) {}

  const StagingLayout& layout() const { return layout_; }
  std::byte* slice(std::uint64_t message) const { return staging_ + layout_.offset_of(message); }
  ImmData& imm_data(std::uint64_t message) { return imm_data_by_slot_[message % kMaxSlots]; }

 private:
  std::byte* staging_;
  StagingLayout layout_;
  std::array<ImmData, kMaxSlots> imm_data_by_slot_{};
};

class SendLink : protected Slots {
 public:
  bool may_send() const { return queued_ != allowed_; }
  std::byte* next_slice() const { return slice(queued_); }
  void send(ImmData message) { imm_data(queued_++) = message; }

 protected:
  explicit SendLink(std::byte* staging, StagingLayout layout = {}) : Slots(staging, layout) {}

  std::uint64_t queued() const { return queued_; }
  std::uint64_t allowed() const { return allowed_; }
  // Lets the executor send all messages numbered below `end`.
  void allow(std::uint64_t end) { allowed_ = end; }

 private:
  std::uint64_t queued_ = 0;
  std::uint64_t allowed_ = 0;
};

class ReceiveLink : protected Slots {
 public:
  bool has_message() const { return released_ != arrived_; }
  const std::byte* oldest_slice() const { return slice(released_); }
  // Frees the oldest message's slot, and returns its immediate data.
  ImmData release() { return imm_data(released_++); }

 protected:
  explicit ReceiveLink(std::byte* staging, StagingLayout layout = {}) : Slots(staging, layout) {}

  std::uint64_t arrived() const { return arrived_; }
  std::uint64_t released() const { return released_; }
  void deliver(ImmData message) { imm_data(arrived_++) = message; }

 private:
  std::uint64_t arrived_ = 0;
  std::uint64_t released_ = 0;
};

// One thread's links, numbered as in its schedule. The functions that set up the connections have
// the same meaning as in Workload.
class Transport : NonMovable {
 public:
  virtual ~Transport() = default;

  virtual Endpoint endpoint() const = 0;
  virtual void set_peers(std::span<const Endpoint> ranks) = 0;
  virtual void connect() = 0;
  virtual bool connected() const = 0;
  virtual std::string describe_unconnected() const = 0;
  virtual std::size_t connections_made() const { return 0; }

  virtual SendLink& outbound(std::size_t link) = 0;
  virtual ReceiveLink& inbound(std::size_t link) = 0;

  // Processes arrivals and completions, and returns whether there were any.
  virtual bool poll() = 0;
  // Transmits the messages queued since the last call, and offers the released slots to the
  // senders. The transport must be connected.
  virtual void flush(Time now) = 0;
  // Returns a descriptor that is readable when poll() has work, or -1 if there is none.
  virtual int descriptor() const = 0;
  virtual bool all_sent() const = 0;

  // Times the messages sent within `window`, if the transport learns when each is delivered.
  virtual void time_messages(const Window& /*window*/) {}
  // Adds the message times and the transport's own counters to `result`.
  virtual void count(RankResult& /*result*/) const {}
};

}  // namespace crosstalk::collectives
