#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/histogram.h"
#include "core/owned.h"
#include "core/workload.h"

namespace crosstalk::collectives {

// What rank 0 tells the others about the current iteration. Every rank repeats what it has heard.
using Notices = std::uint8_t;
inline constexpr Notices kFirstMeasured = 1;
inline constexpr Notices kFirstUnmeasured = 2;  // The one after it verifies.
inline constexpr Notices kLastIteration = 4;

// The 32 bits that travel with a message. As in NCCL they hold its size, which leaves the top byte
// free for notices.
class Label {
 public:
  Label() = default;
  explicit Label(std::uint32_t word) : word_(word) {}
  Label(Bytes size, Notices notices)
      : word_(static_cast<std::uint32_t>(size) | std::uint32_t{notices} << kSizeBits) {}

  std::uint32_t word() const { return word_; }
  Bytes size() const { return word_ & ((1U << kSizeBits) - 1); }
  Notices notices() const { return static_cast<Notices>(word_ >> kSizeBits); }

 private:
  static constexpr int kSizeBits = 24;
  std::uint32_t word_ = 0;
};

struct Message {
  Label label;
  const std::byte* payload = nullptr;
};

class SendLink : Pinned {
 public:
  virtual ~SendLink() = default;
  // The slice to fill for the next message, or null while none may be sent.
  virtual std::byte* next_slice() = 0;
  virtual void send(Label label, Time now) = 0;
};

class ReceiveLink : Pinned {
 public:
  virtual ~ReceiveLink() = default;
  // The oldest message, until it is released.
  virtual std::optional<Message> peek() const = 0;
  virtual void release() = 0;
};

// A rank's links, numbered as in its schedule. The calls mirror Workload's.
class Transport : Pinned {
 public:
  virtual ~Transport() = default;

  virtual Endpoint endpoint() const = 0;
  virtual void learn(std::span<const Endpoint> ranks) = 0;
  virtual void connect() = 0;
  virtual bool connected() const = 0;
  virtual std::string unconnected() const = 0;

  virtual SendLink& outbound(std::size_t link) = 0;
  virtual ReceiveLink& inbound(std::size_t link) = 0;

  virtual bool poll() = 0;
  virtual int descriptor() const = 0;
  virtual bool all_sent() const = 0;

  // Times the messages sent within `window`, if the transport learns when each is delivered.
  virtual void time_messages(const Window& /*window*/) {}
  virtual std::vector<Histogram::Bucket> message_times() const { return {}; }
};

}  // namespace crosstalk::collectives
