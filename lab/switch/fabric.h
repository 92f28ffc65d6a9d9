#pragma once

#include <functional>
#include <map>
#include <set>

#include "core/util/random.h"
#include "lab/switch/queues.h"

// Store-and-forward switches with PFC, and the NICs on them, with no I/O and no clock of their own.
//
// A switch charges each frame to the port and priority by which it came, until it has left. Past
// `pause_at` that port pauses its peer, and at `resume_at` lets it go on. A frame that has begun is
// finished, so a lossless priority needs one frame of headroom and never drops.

namespace crosstalk::lab {

// What a real switch would count.
struct PriorityCounts {
  Bytes bytes_received = 0;
  Bytes bytes_sent = 0;
  Bytes queue_bytes = 0;
  std::uint64_t discards = 0;
  std::uint64_t marks = 0;
  std::uint64_t pauses_sent = 0;
  std::uint64_t pauses_received = 0;
  Nanos pausing{};
  Nanos paused{};
};

struct PortCounts {
  std::string switch_name;
  std::string name;
  std::string peer;
  BitRate rate;
  std::uint64_t crc_errors = 0;
  std::uint64_t oversize = 0;
  std::array<PriorityCounts, kPriorities> priorities{};
};

class Fabric {
 public:
  // Preamble, FCS and the gap between frames.
  static constexpr Bytes kFramingBytes = 24;
  static constexpr Nanos kStormCycle = 100ms;

  using Deliver = std::function<void(std::size_t cable, const Frame&, Time)>;

  Fabric(const Layout& layout, Time now, Deliver deliver);

  // A host hands a frame to its NIC.
  void send(std::size_t cable, Frame frame, Time now);
  // Events keep their own times, so a late call costs no bandwidth.
  void advance(Time now);
  Time next_event() const { return events_.empty() ? kNever : events_.begin()->at; }

  // Of the switches' ports, as of the last call.
  std::vector<PortCounts> counts() const;

 private:
  // A link's two ends are numbered 2n and 2n + 1. Cables come first, each with its NIC first.
  struct Port {
    std::optional<std::size_t> switch_index;  // None for a NIC.
    Cable link;
    PortCounts counts;
    Queues queues;
    std::optional<Queued> sending;
    Queues::ByPriority paused{};
    std::array<Time, kPriorities> paused_since{};
    std::array<Bytes, kPriorities> held{};
    bool storming = false;
  };

  struct Switch {
    std::vector<std::size_t> ports;
    std::map<Mac, std::size_t> port_of_mac;
  };

  struct Event {
    enum class Kind : std::uint8_t { sent, storm_turns };

    Time at;
    Kind kind = Kind::sent;
    std::size_t port = 0;
    auto operator<=>(const Event&) const = default;
  };

  static std::size_t peer_of(std::size_t port) { return port ^ 1; }

  void add_switch_port(std::size_t switch_index, const Cable& link, std::string peer);
  std::size_t priority_of(const Frame& frame) const;
  void start_sending(std::size_t number);
  void finish_sending(std::size_t number);
  void receive(std::size_t number, Frame frame);
  void forward(std::size_t egress, Queued queued);
  void pause_peer(std::size_t number, std::size_t priority, bool paused);
  void turn_storm(std::size_t nic);

  Policy policy_;
  Deliver deliver_;
  std::vector<Port> ports_;
  std::vector<Switch> switches_;
  std::set<Event> events_;
  Time now_;
  Random damage_{1};
};

}  // namespace crosstalk::lab
