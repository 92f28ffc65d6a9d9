#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "core/net/handshake.h"
#include "core/net/poller.h"
#include "core/net/socket.h"

namespace crosstalk {

// Opens a rank's kernel TCP connections and exchanges their greetings, without blocking.
class Rendezvous {
 public:
  Rendezvous(const Assignment& assignment, std::span<const StreamKey> outgoing,
             std::span<const StreamKey> incoming);

  Endpoint endpoint() const { return handshake_.endpoint(listening_port_); }
  void learn(std::span<const Endpoint> ranks) { handshake_.learn(ranks); }
  void connect();
  bool poll();

  bool complete() const { return handshake_.complete(); }
  int descriptor() const { return poller_.descriptor(); }
  const Handshake& handshake() const { return handshake_; }
  // Once complete. The socket stays this object's.
  int socket(std::size_t stream) const { return sockets_[stream].get(); }
  // By the kernel, on all of them.
  std::int64_t bytes_resent() const;

 private:
  struct PendingConnection {
    FileDescriptor socket;
    std::optional<std::size_t> dialled_stream;
    bool hello_due = false;
    Greeting heard{};
    std::size_t heard_bytes = 0;
  };

  void accept_callers();
  // Whether the handshake is over, either way.
  bool advance(PendingConnection& pending);
  void conclude(PendingConnection& pending);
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
