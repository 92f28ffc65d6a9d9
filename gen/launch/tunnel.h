#pragma once

#include <poll.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/util/clock.h"
#include "core/util/file_descriptor.h"

// Carries control connections over a launched agent's standard input and output, for hosts that
// only the launcher can reach: pods, and hosts behind a jump host.
//
// The controller's end listens on loopback. For each connection there, the agent's end connects to
// its own agent on loopback. TLS runs from end to end, so the launcher sees no message.

namespace crosstalk::launch {

// It never blocks. Poll the descriptors from add_wanted(), and call serve() when any is ready.
class Tunnel {
 public:
  // The streams stay the caller's. The first form is the controller's end.
  Tunnel(int input, int output);
  Tunnel(int input, int output, std::uint16_t agent_port);

  // The loopback port that the connections go to.
  std::uint16_t port() const { return port_; }
  // Once the input has ended or is garbled, every connection is closed.
  bool is_closed() const { return is_closed_; }
  Time last_input() const { return last_input_; }

  void add_wanted(std::vector<pollfd>& wanted) const;
  void serve();
  void send_keepalive();

 private:
  struct Connection {
    FileDescriptor socket;
    std::string unwritten;
    bool is_ending = false;  // The other end has closed it.
  };
  // A keepalive is this one byte. The others are followed by a Header and its payload.
  enum class Kind : char { keepalive = '\n', open = 'O', data = 'D', close = 'C' };

  void queue(Kind kind, std::uint32_t connection, std::string_view payload = {});
  void read_input();
  void handle(Kind kind, std::uint32_t connection, std::string_view payload);
  void add_connection(std::uint32_t number, FileDescriptor socket);
  // Returns false if the connection has ended.
  bool serve_connection(std::uint32_t number, Connection& connection);
  bool has_room_for_input() const;
  void close();

  int input_;
  int output_;
  std::uint16_t port_;
  FileDescriptor listener_;
  std::map<std::uint32_t, Connection> connections_;
  std::uint32_t next_connection_ = 0;
  std::string unread_;
  std::string unwritten_;
  Time last_input_ = Clock::now();
  bool is_closed_ = false;
};

}  // namespace crosstalk::launch
