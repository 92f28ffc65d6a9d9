#pragma once

#include <functional>
#include <map>
#include <set>

#include "core/util/random.h"
#include "lab/switch/egress_queues.h"

// A discrete-event model of store-and-forward switches with PFC, and of the NICs attached to them.
// It has no I/O and no clock: the caller passes frames and the time in, and gets frames back
// through a callback.
//
// A switch charges each frame to its ingress port and priority until the frame has left. When that
// charge reaches `pause_at`, the port pauses its peer, and at `resume_at` it resumes it. A frame in
// transmission is always completed, so a lossless priority needs one frame of headroom and never
// drops.

namespace crosstalk::lab {

// The counters that a real switch keeps for each port and priority.
struct PriorityCounts {
  Bytes bytes_received = 0;
  Bytes bytes_sent = 0;
  Bytes queue_bytes = 0;
  std::uint64_t discards = 0;
  std::uint64_t marks = 0;
  std::uint64_t pauses_sent = 0;
  std::uint64_t pauses_received = 0;
  Nanos pausing{};  // How long this port has paused its peer.
  Nanos paused{};   // How long its peer has paused this port.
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

  // Queues a frame from a host on the NIC of that cable.
  void send(std::size_t cable, Frame frame, Time now);
  // Runs all events up to `now`. Each runs at its own time, so a late call costs no bandwidth.
  void advance(Time now);
  Time next_event() const { return events_.empty() ? kNever : events_.begin()->at; }

  // The counters of the switches' ports, as of the last send() or advance().
  std::vector<PortCounts> counts() const;

 private:
  // A link's two ends are ports 2n and 2n + 1. Host cables come before uplinks, and their even end
  // is the NIC.
  struct Port {
    std::optional<std::size_t> switch_index;  // Unset for a NIC.
    Cable link;
    PortCounts counts;
    EgressQueues queues;
    std::optional<QueuedFrame> sending;
    EgressQueues::ByPriority paused{};
    std::array<Time, kPriorities> paused_since{};
    std::array<Bytes, kPriorities> ingress_bytes{};
    bool storming = false;
  };

  struct Switch {
    std::vector<std::size_t> ports;
    std::map<Mac, std::size_t> port_of_mac;
  };

  struct Event {
    enum class Kind : std::uint8_t { sent, storm_toggles };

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
  void forward(std::size_t egress, QueuedFrame queued);
  void pause_peer(std::size_t number, std::size_t priority, bool paused);
  void toggle_storm(std::size_t nic);

  Policy policy_;
  Deliver deliver_;
  std::vector<Port> ports_;
  std::vector<Switch> switches_;
  std::set<Event> events_;
  Time now_;
  Random loss_random_{1};
};

}  // namespace crosstalk::lab
