#pragma once

#include <array>

#include "collectives/link.h"
#include "core/net/handshake.h"
#include "core/util/pages.h"

// The two ends of a collective's link over a kernel TCP connection. On the wire, a message is a
// TcpHeader followed by the payload. TCP's flow control takes the place of credits.

namespace crosstalk::collectives {

// The header is padded to a cache line, because some CPUs copy many times more slowly between
// buffers whose alignments differ by a few bytes.
struct TcpHeader {
  ImmData imm_data;
  std::array<std::byte, kCacheLine - sizeof(ImmData)> padding{};
};

// The state common to both ends: a staging buffer, and a socket once the connection is open.
class TcpEnd {
 public:
  TcpEnd(const Handshake& handshake, std::size_t stream, Bytes staging_bytes)
      : handshake_(handshake), stream_(stream), staging_(staging_bytes) {}

  void open(int socket) { socket_ = socket; }
  // Polling is edge-triggered. After a short read or write, the socket is not used again until this
  // is called.
  void mark_ready() { ready_ = true; }

 protected:
  std::byte* staging() const { return staging_.data(); }
  int socket() const { return socket_; }
  bool ready() const { return ready_; }
  // Takes the result of a send or receive call, and returns the number of bytes transferred. Throws
  // if the connection has failed.
  Bytes check_transfer(ssize_t transferred, Bytes wanted);
  [[noreturn]] void fail_link(std::string_view cause) const {
    handshake_.fail_stream(stream_, cause);
  }

 private:
  const Handshake& handshake_;
  std::size_t stream_;
  int socket_ = -1;
  bool ready_ = true;
  Pages staging_;
};

class TcpSendLink final : public TcpEnd, public SendLink {
 public:
  TcpSendLink(const Handshake& handshake, std::size_t stream, StagingLayout staging_layout);

  // Writes all queued messages with one system call, and returns whether any bytes were accepted.
  bool write();
  bool all_sent() const { return written_ == queued(); }

 private:
  std::array<TcpHeader, kMaxSlots> headers_;
  std::uint64_t written_ = 0;
  Bytes partial_bytes_ = 0;  // The bytes of the next message that are already written.
};

class TcpReceiveLink final : public TcpEnd, public ReceiveLink {
 public:
  TcpReceiveLink(const Handshake& handshake, std::size_t stream, StagingLayout staging_layout)
      : TcpEnd(handshake, stream, staging_layout.bytes()), ReceiveLink(staging(), staging_layout) {}

  // Reads into the free slots, and returns whether there was any data.
  bool read();

 private:
  bool has_free_slot() const { return arrived() - released() < layout().slots; }
  std::span<std::byte> unfilled_buffer();
  void advance(Bytes bytes);
  bool use_read_ahead();

  TcpHeader header_;
  Bytes partial_bytes_ = 0;
  // Receives what follows a payload in the same system call: the next header, or several small
  // messages.
  std::array<std::byte, 4 * kKiB> read_ahead_{};
  std::span<std::byte> pending_read_ahead_;
};

}  // namespace crosstalk::collectives
