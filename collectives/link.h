#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/algorithms/schedule.h"
#include "core/results/histogram.h"
#include "core/runtime/workload.h"
#include "core/util/owned.h"

namespace crosstalk::collectives {

// What one rank tells the others about an iteration. Every rank repeats what it has heard.
using ControlFlags = std::uint8_t;
inline constexpr ControlFlags kFirstMeasured = 1;
inline constexpr ControlFlags kFirstUnmeasured = 2;  // The one after it verifies.
inline constexpr ControlFlags kLastIteration = 4;

// The 32 bits that travel with a message. As in NCCL they hold its size, which leaves the top byte
// free for notices.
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

// A link's end is plain counts over a ring of slots, with no I/O. The executor moves one count and
// the transport the other, so neither calls the other for each message.
class Slots : NonMovable {
 protected:
  explicit Slots(std::byte* staging) : staging_(staging) {}

  std::byte* slice(std::uint64_t message) const {
    return staging_ + message % kSlots * kSliceBytes;
  }
  ImmData& imm_data(std::uint64_t message) { return imm_data_by_slot_[message % kSlots]; }

 private:
  std::byte* staging_;
  std::array<ImmData, kSlots> imm_data_by_slot_{};
};

class SendLink : protected Slots {
 public:
  bool may_send() const { return queued_ != allowed_; }
  std::byte* next_slice() const { return slice(queued_); }
  void send(ImmData message) { imm_data(queued_++) = message; }

 protected:
  explicit SendLink(std::byte* staging) : Slots(staging) {}

  std::uint64_t queued() const { return queued_; }
  std::uint64_t allowed() const { return allowed_; }
  // Messages before this one have a free slot.
  void allow(std::uint64_t end) { allowed_ = end; }

 private:
  std::uint64_t queued_ = 0;
  std::uint64_t allowed_ = 0;
};

class ReceiveLink : protected Slots {
 public:
  bool has_message() const { return released_ != arrived_; }
  const std::byte* oldest_slice() const { return slice(released_); }
  // Frees the oldest message's slot, and gives its label.
  ImmData release() { return imm_data(released_++); }

 protected:
  explicit ReceiveLink(std::byte* staging) : Slots(staging) {}

  std::uint64_t arrived() const { return arrived_; }
  std::uint64_t released() const { return released_; }
  void deliver(ImmData message) { imm_data(arrived_++) = message; }

 private:
  std::uint64_t arrived_ = 0;
  std::uint64_t released_ = 0;
};

// A thread's links, numbered as in its schedule. The calls mirror Workload's.
class Transport : NonMovable {
 public:
  virtual ~Transport() = default;

  virtual Endpoint endpoint() const = 0;
  virtual void learn(std::span<const Endpoint> ranks) = 0;
  virtual void connect() = 0;
  virtual bool connected() const = 0;
  virtual std::string unconnected() const = 0;

  virtual SendLink& outbound(std::size_t link) = 0;
  virtual ReceiveLink& inbound(std::size_t link) = 0;

  // Brings in what has arrived, and says whether anything moved.
  virtual bool poll() = 0;
  // Once connected: acts on what was sent and released since the last call.
  virtual void flush(Time now) = 0;
  virtual int descriptor() const = 0;
  virtual bool all_sent() const = 0;

  // Times the messages sent within `window`, if the transport learns when each is delivered.
  virtual void time_messages(const Window& /*window*/) {}
  // Fills in those times, and whatever else only a transport knows.
  virtual void count(RankResult& /*result*/) const {}
};

}  // namespace crosstalk::collectives
