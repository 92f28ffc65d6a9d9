#pragma once

#include <array>

#include "collectives/link.h"
#include "core/net/handshake.h"
#include "core/util/pages.h"

// On the wire a message is a header with its label, then its payload. TCP's window stands in for
// credits.

namespace crosstalk::collectives {

// Padded, since some CPUs copy many times more slowly between buffers a few bytes out of step.
struct TcpHeader {
  ImmData imm_data;
  std::array<std::byte, kCacheLine - sizeof(ImmData)> unused{};
};

// What both directions have: staging, and a socket once the connection is open.
class TcpEnd {
 public:
  TcpEnd(const Handshake& handshake, std::size_t stream) : handshake_(handshake), stream_(stream) {}

  void open(int socket) { socket_ = socket; }
  // Edge-triggered polling: the socket is tried until it falls short, then left until this call.
  void mark_ready() { ready_ = true; }

 protected:
  std::byte* staging() const { return staging_.data(); }
  int socket() const { return socket_; }
  bool ready() const { return ready_; }
  // Gives the bytes that a call moved, of those `wanted`. Throws if the connection has failed.
  Bytes account(ssize_t moved, Bytes wanted);
  [[noreturn]] void fail_link(std::string_view cause) const {
    handshake_.fail_stream(stream_, cause);
  }

 private:
  const Handshake& handshake_;
  std::size_t stream_;
  int socket_ = -1;
  bool ready_ = true;
  Pages staging_{kSlots * kSliceBytes};
};

class TcpSendLink final : public TcpEnd, public SendLink {
 public:
  TcpSendLink(const Handshake& handshake, std::size_t stream);

  // Writes all that is queued in one call, and says whether any of it went.
  bool write();
  bool all_sent() const { return written_ == queued(); }

 private:
  std::array<TcpHeader, kSlots> headers_;
  std::uint64_t written_ = 0;
  Bytes partial_bytes_ = 0;  // Of the next message.
};

class TcpReceiveLink final : public TcpEnd, public ReceiveLink {
 public:
  TcpReceiveLink(const Handshake& handshake, std::size_t stream)
      : TcpEnd(handshake, stream), ReceiveLink(staging()) {}

  bool read();

 private:
  bool has_slot() const { return arrived() - released() < kSlots; }
  std::span<std::byte> missing_part();
  void advance(Bytes bytes);
  bool use_read_ahead();

  TcpHeader header_;
  Bytes partial_bytes_ = 0;
  // What follows a payload comes in the same call: the next header, or several small messages.
  std::array<std::byte, 4 * kKiB> read_ahead_{};
  std::span<std::byte> unused_;
};

}  // namespace crosstalk::collectives
