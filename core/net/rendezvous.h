#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "core/net/handshake.h"
#include "core/net/poller.h"
#include "core/net/socket.h"

// Opens a rank's kernel TCP connections and runs the Handshake on each, without blocking. Call
// set_peers() and connect(), then call poll() until complete().

namespace crosstalk {

class Rendezvous {
 public:
  Rendezvous(const Assignment& assignment, std::span<const StreamKey> outgoing,
             std::span<const StreamKey> incoming);

  Endpoint endpoint() const { return handshake_.endpoint(listening_port_); }
  void set_peers(std::span<const Endpoint> ranks) { handshake_.set_peers(ranks); }
  void connect();
  bool poll();

  bool complete() const { return handshake_.complete(); }
  int descriptor() const { return poller_.descriptor(); }
  const Handshake& handshake() const { return handshake_; }
  // Valid once complete() is true. This object keeps ownership of the socket.
  int socket(std::size_t stream) const { return sockets_[stream].get(); }
  // Returns the bytes that the kernel has retransmitted on all connections.
  std::int64_t bytes_resent() const;
  // The same, without those that the receiver reported as duplicates.
  Bytes bytes_lost() const;

 private:
  struct PendingConnection {
    FileDescriptor socket;
    std::optional<std::size_t> outgoing_stream;
    bool hello_due = false;
    Greeting greeting{};
    std::size_t greeting_bytes = 0;
  };

  void accept_connections();
  // Continues one connection's handshake, and returns whether it has ended, in success or failure.
  bool advance(PendingConnection& pending);
  void finish_handshake(PendingConnection& pending);
  void send_greeting(int socket, std::size_t stream, const Greeting& greeting) const;

  Handshake handshake_;
  SocketOrigin origin_;
  Poller poller_;
  std::uint16_t listening_port_ = 0;
  FileDescriptor listener_;
  std::map<int, PendingConnection> pending_connections_;
  std::vector<FileDescriptor> sockets_;
};

}  // namespace crosstalk
