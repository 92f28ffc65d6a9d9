#pragma once

#include <array>
#include <vector>

#include "collectives/link.h"
#include "collectives/schedule.h"
#include "core/net/introductions.h"

// On the wire a message is its label, then its payload. TCP's window stands in for credits.

namespace crosstalk::collectives {

// The slots of one direction of one connection, and how far the socket has got through them.
class TcpSlots {
 public:
  TcpSlots(const Introductions& introductions, std::size_t stream, int socket);

  // Edge-triggered polling: the socket is tried until it would block, then left until this call.
  void mark_ready() { ready_ = true; }

 protected:
  std::byte* slice(std::uint64_t message) const;
  Label& label(std::uint64_t message) { return labels_[message % kSlots]; }
  const Label& label(std::uint64_t message) const { return labels_[message % kSlots]; }

  // Each moves more of the message `transferred()`, and says whether anything moved.
  bool write_some();
  bool read_some();
  std::uint64_t transferred() const { return transferred_; }

 private:
  bool account(ssize_t moved);

  const Introductions& introductions_;
  std::size_t stream_;
  int socket_;
  bool ready_ = true;
  mutable std::vector<float> staging_;
  std::array<Label, kSlots> labels_{};
  std::uint64_t transferred_ = 0;
  std::size_t partial_bytes_ = 0;
};

class TcpSendLink final : public SendLink, public TcpSlots {
 public:
  using TcpSlots::TcpSlots;

  std::byte* next_slice() override;
  void send(Label message_label, Time now) override;

  bool poll() { return !all_sent() && write_some(); }
  bool all_sent() const { return transferred() == queued_; }

 private:
  std::uint64_t queued_ = 0;
};

class TcpReceiveLink final : public ReceiveLink, public TcpSlots {
 public:
  using TcpSlots::TcpSlots;

  std::optional<Message> peek() const override;
  void release() override { ++released_; }

  bool poll() { return transferred() - released_ < kSlots && read_some(); }

 private:
  std::uint64_t released_ = 0;
};

}  // namespace crosstalk::collectives
