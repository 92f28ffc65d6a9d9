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

namespace crosstalk {

struct PortRange {
  std::uint16_t first;
  std::uint16_t last;
};

struct DataPorts {
  PortRange listening;
  PortRange dialling;
};
// Below Linux's ephemeral range.
inline constexpr DataPorts kDefaultPorts{{20000, 20999}, {21000, 32767}};
// Above it: those that DPDK takes from an address that it shares with the kernel.
inline constexpr DataPorts kBorrowedPorts{{61440, 61567}, {61568, 65535}};

// Where a rank listens. The tokens reach its peers only through the encrypted control plane.
struct ListenerInfo {
  IpAddress address;
  std::uint64_t port = 0;
  std::uint64_t hello_token = 0;
  std::uint64_t answer_token = 0;
};

using Greeting = std::array<std::byte, 24>;

// Who a rank dials and expects, and the greetings by which both ends of a connection prove that
// they belong to the run before any load flows. Streams are numbered outgoing first.
class Handshake {
 public:
  Handshake(const Assignment& assignment, std::span<const StreamKey> outgoing,
            std::span<const StreamKey> incoming);

  std::size_t stream_count() const { return streams_.size(); }
  std::size_t outgoing_count() const { return outgoing_count_; }
  std::uint32_t peer_of(std::size_t stream) const { return streams_[stream].key.peer; }
  const IpAddress& own_address() const { return own_.address; }
  // Each draws ports from the seed until `use` accepts one, and gives that. Dialling ports are
  // those that bring the stream's packets to this thread's queue, at both ends.
  using PortUser = std::function<bool(std::uint16_t)>;
  std::uint16_t use_listening_port(const PortUser& use);
  std::uint16_t use_dialling_port(std::size_t stream, const PortUser& use);

  Endpoint endpoint(std::uint16_t listening_port) const;
  void learn(std::span<const Endpoint> ranks);

  // The dialling end.
  const IpAddress& peer_address(std::size_t stream) const;
  std::uint16_t peer_port(std::size_t stream) const;
  Greeting hello(std::size_t stream) const;
  void check_answer(std::size_t stream, const Greeting& answer);

  // The listening end. Gives the stream that a hello opens; nothing for a stranger.
  std::optional<std::size_t> admit(const Greeting& hello);
  Greeting answer(std::size_t stream) const;

  bool complete() const { return authenticated_count_ == streams_.size(); }
  std::string unconnected() const;
  // "the connection to gpu02 (198.51.100.2)".
  std::string describe(std::size_t stream) const;
  [[noreturn]] void fail_stream(std::size_t stream, std::string_view cause) const;

 private:
  struct Stream {
    StreamKey key;
    bool authenticated = false;
  };

  std::uint16_t use_free_port(PortRange range, const PortUser& use);
  std::string reachability_advice(std::size_t stream) const;
  const ListenerInfo& contact_of(std::size_t stream) const;
  void mark_authenticated(std::size_t stream);

  std::uint32_t rank_;
  std::vector<std::string> rank_names_;
  std::uint32_t thread_;
  std::uint32_t threads_;
  DataPorts ranges_;
  Random ports_;
  ListenerInfo own_;
  std::vector<ListenerInfo> contacts_;
  std::vector<Stream> streams_;
  std::map<StreamKey, std::size_t> expected_;
  std::size_t outgoing_count_;
  std::size_t authenticated_count_ = 0;
};

}  // namespace crosstalk
