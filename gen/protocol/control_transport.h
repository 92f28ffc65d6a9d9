#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/util/clock.h"
#include "core/util/file_descriptor.h"
#include "gen/protocol/key.h"

namespace crosstalk::protocol {

using PeerId = std::uint64_t;
using Frame = std::vector<std::uint8_t>;

enum class Closure : std::uint8_t {
  unreachable,
  wrong_key,
  not_an_agent,
  other_version,
  silent,
  hung_up,
};

struct Event {
  enum class Kind : std::uint8_t { accepted, frame, closed, signal };

  Kind kind = Kind::frame;
  PeerId peer = 0;
  Frame frame;
  std::string local_address;   // If accepted.
  std::string remote_address;  // If accepted, or refused in the handshake.
  Closure closure = Closure::hung_up;
  std::string detail;  // If closed.
  Time at = Clock::now();
};

// What a switchboard does at SIGINT, SIGTERM or SIGHUP, besides queueing a `signal` event.
enum class OnSignal : std::uint8_t {
  keep_connections,
  close_connections,  // At once and on its own thread, whatever the reader of events is doing.
};

// Further dials wait their turn, which a silent peer holds for this long.
inline constexpr std::size_t kMaxDials = 256;
inline constexpr Nanos kLongestDial = 7s;

// Carries frames to and from any number of peers on a thread of its own, and hands what happens to
// one reader as events. It sends heartbeats, and closes a connection that falls silent, however
// busy that reader is. Each peer's last event is `closed`.
class ControlTransport {
 public:
  ControlTransport();
  // Waits a moment for what was sent to leave.
  ~ControlTransport();

  // Needed before listen and dial, which speak TLS.
  void use_key(const Key& key);
  // An empty address is all of them. Gives the port, which is chosen if zero.
  std::uint16_t listen(const std::string& address, std::uint16_t port);
  PeerId dial(const std::string& host, std::uint16_t port);
  // A Unix socket to another process of this host.
  PeerId adopt(FileDescriptor socket);
  // The process's first interrupt becomes an event, even if it came before this call.
  void catch_signals(OnSignal action);

  // Frames may be sent at once: they wait for the connection. A closed peer's are dropped.
  void send(PeerId peer, Frame frame);
  // The same, with one copy of the frame for all.
  void send(std::span<const PeerId> peers, Frame frame);
  // After what was sent.
  void hang_up(PeerId peer);

  std::optional<Event> next(Time deadline);

 private:
  class Exchange;
  std::unique_ptr<Exchange> exchange_;
};

}  // namespace crosstalk::protocol
