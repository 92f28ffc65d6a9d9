#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/util/clock.h"
#include "core/util/file_descriptor.h"
#include "core/util/units.h"
#include "gen/protocol/key.h"

// The connections of the control plane: TLS between the controller and its agents, and a Unix
// socket between an agent and its worker. The caller sends frames, and reads events in a plain
// loop.

namespace crosstalk::protocol {

using PeerId = std::uint64_t;
using Frame = std::vector<std::uint8_t>;

// Why a connection closed.
enum class CloseReason : std::uint8_t {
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
  std::string local_address;   // Set for `accepted`.
  std::string remote_address;  // Set for `accepted`, and for a refused handshake.
  CloseReason close_reason = CloseReason::hung_up;
  std::string detail;  // Set for `closed`.
  Time at = Clock::now();
};

// What the transport does at SIGINT, SIGTERM or SIGHUP, besides queueing a `signal` event.
enum class OnSignal : std::uint8_t {
  keep_connections,
  close_connections,  // This happens at once, even if the reader of events is blocked.
};

inline constexpr Bytes kMaxFrameBytes = 256 * kMiB;
// At most this many connections are being opened at a time. Others wait in a queue.
inline constexpr std::size_t kMaxDials = 256;
// An attempt to connect to a silent peer ends after this long.
inline constexpr Nanos kDialTimeout = 7s;

// Carries frames to and from any number of peers on a thread of its own, and hands what happens to
// one reader as events. It sends heartbeats, and closes a connection that falls silent, however
// busy that reader is. Each peer's last event is `closed`.
class ControlTransport {
 public:
  ControlTransport();
  // Waits up to a second for queued frames to be sent.
  ~ControlTransport();

  // Must be called before listen() and dial(), which use TLS.
  void use_key(const Key& key);
  // An empty address means every address, and port 0 means any free port. Returns the port.
  std::uint16_t listen(const std::string& address, std::uint16_t port);
  PeerId dial(const std::string& host, std::uint16_t port);
  // Takes over a connected Unix socket to another process on this host.
  PeerId adopt(FileDescriptor socket);
  // The process's first interrupt becomes an event, even if it came before this call.
  void catch_signals(OnSignal action);

  // Queues a frame, even if the connection is not open yet. Frames for a closed peer are dropped.
  void send(PeerId peer, Frame frame);
  // Queues one shared copy of the frame for all of the peers.
  void send(std::span<const PeerId> peers, Frame frame);
  // Closes the connection once its queued frames have been sent.
  void hang_up(PeerId peer);

  // Returns the next event, or nothing if the deadline passes first.
  std::optional<Event> next(Time deadline);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace crosstalk::protocol
