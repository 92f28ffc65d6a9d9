#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/plan/stream_key.h"
#include "core/runtime/workload.h"
#include "core/util/ip_address.h"
#include "core/util/random.h"

// Authenticates the TCP connections of a workload, so that load is only sent to this run's agents.
//
// The connecting end sends a 24-byte hello, and the listening end replies with an answer. Each
// greeting carries a token that the listener published through the encrypted control plane. This
// class does no I/O, so the kernel and DPDK engines both use it.

namespace crosstalk {

struct PortRange {
  std::uint16_t first;
  std::uint16_t last;
};

struct DataPorts {
  PortRange listening;
  PortRange source;
};
// These ports are below Linux's ephemeral range.
inline constexpr DataPorts kDefaultPorts{{20000, 20999}, {21000, 32767}};
// These ports are above it. DPDK uses them on an address that it shares with the kernel.
inline constexpr DataPorts kSharedAddressPorts{{61440, 61567}, {61568, 65535}};

// A rank's listening address and its tokens.
struct ListenerInfo {
  IpAddress address;
  std::uint64_t port = 0;
  std::uint64_t hello_token = 0;
  std::uint64_t answer_token = 0;
};

using Greeting = std::array<std::byte, 24>;

// Tracks a rank's connections, which are called streams. Outgoing streams are numbered first.
class Handshake {
 public:
  Handshake(const Assignment& assignment, std::span<const StreamKey> outgoing,
            std::span<const StreamKey> incoming);

  std::size_t stream_count() const { return streams_.size(); }
  std::size_t outgoing_count() const { return outgoing_count_; }
  std::uint32_t peer_of(std::size_t stream) const { return streams_[stream].key.peer; }
  const IpAddress& own_address() const { return own_.address; }
  // Each draws ports from the seed until `try_port` accepts one, and returns that port. A source
  // port is offered only if RSS steers the stream to this thread's queue at both ends.
  using TryPort = std::function<bool(std::uint16_t)>;
  std::uint16_t use_listening_port(const TryPort& try_port);
  std::uint16_t use_source_port(std::size_t stream, const TryPort& try_port);

  Endpoint endpoint(std::uint16_t listening_port) const;
  void set_peers(std::span<const Endpoint> ranks);

  // The connecting end uses these.
  const IpAddress& peer_address(std::size_t stream) const;
  std::uint16_t peer_port(std::size_t stream) const;
  Greeting hello(std::size_t stream) const;
  void check_answer(std::size_t stream, const Greeting& answer);

  // The listening end uses these. admit() returns the stream that a hello opens, or nothing if the
  // hello is invalid or repeated.
  std::optional<std::size_t> admit(const Greeting& hello);
  Greeting answer(std::size_t stream) const;

  std::size_t authenticated_count() const { return authenticated_count_; }
  bool complete() const { return authenticated_count_ == streams_.size(); }
  std::string describe_unconnected() const;
  // Returns text such as "the connection to gpu02 (198.51.100.2)".
  std::string describe(std::size_t stream) const;
  [[noreturn]] void fail_stream(std::size_t stream, std::string_view cause) const;

 private:
  struct Stream {
    StreamKey key;
    bool authenticated = false;
  };

  std::uint16_t use_free_port(PortRange range, const TryPort& try_port);
  std::string reachability_advice(std::size_t stream) const;
  const ListenerInfo& listener_of(std::size_t stream) const;
  void mark_authenticated(std::size_t stream);

  std::uint32_t rank_;
  std::vector<std::string> rank_names_;
  std::uint32_t thread_;
  std::uint32_t threads_;
  DataPorts ranges_;
  std::optional<TcpPorts> fixed_ports_;
  Random port_random_;
  ListenerInfo own_;
  std::vector<ListenerInfo> listeners_;
  std::vector<Stream> streams_;
  std::map<StreamKey, std::size_t> incoming_by_key_;
  std::size_t outgoing_count_;
  std::size_t authenticated_count_ = 0;
};

}  // namespace crosstalk
