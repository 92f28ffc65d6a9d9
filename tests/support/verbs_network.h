#pragma once

#include <deque>
#include <functional>
#include <queue>
#include <unordered_map>
#include <vector>

#include "core/util/clock.h"
#include "core/util/owned.h"
#include "core/util/units.h"
#include "support/instant_verbs.h"

// Carries the writes of the fake verbs provider between hosts on one lossless, cut-through switch,
// in simulated time. It moves pieces of 64 KiB, and charges each the headers of its RoCE packets.
//
// A NIC sends one piece from each of its busy queue pairs in turn. A switch port sends pieces in
// the order of their arrival. When its buffer is full, each queue pair that sends to it must wait
// for its last piece to fit, so they share the port equally. A write of one packet, such as a
// credit, takes its time on the links but waits behind no other queue pair's piece.

namespace crosstalk::test {

class VerbsNetwork : NonMovable {
 public:
  static constexpr Bytes kMtu = 4096;
  static constexpr Bytes kPortBuffer = 512 * kKiB;
  // A host is polled this long after something happens to it.
  static constexpr Nanos kPollDelay = 500ns;

  VerbsNetwork();
  ~VerbsNetwork();

  // `poll` returns whether the host did any work.
  void add_host(const ibv_context& nic, std::function<bool(Time)> poll);
  // Applies to everything that is sent from now on.
  void set_links(BitRate rate, Nanos round_trip);

  Time now() const { return Time{std::chrono::round<Nanos>(now_)}; }
  void poll_all_hosts();
  // Returns false if the network falls idle before `duration` has passed.
  bool run_for(Nanos duration);

 private:
  using Span = std::chrono::duration<double, std::nano>;

  struct Flow;
  struct Host {
    std::function<bool(Time)> poll;
    bool poll_due = false;
    std::deque<Flow*> ready;
    bool sending = false;
    Span nic_free_at{};
    Span port_free_at{};  // When the switch port that sends to this host is next idle.
  };
  // The writes of one queue pair.
  struct Flow {
    Host* from = nullptr;
    Host* to = nullptr;
    std::deque<PostedWrite> unsent;
    std::deque<PostedWrite> travelling;
    std::deque<PostedWrite> unacknowledged;
    Bytes sent_of_first = 0;
    Span last_arrival{};
  };

  enum class Kind : std::uint8_t { poll, nic_free, flow_ready, arrival, acknowledgement };
  struct Event {
    Span at;
    std::uint64_t number;
    Kind kind;
    Host* host;
    Flow* flow;

    bool operator<(const Event& other) const {
      return at != other.at ? at > other.at : number > other.number;
    }
  };

  void schedule(Span at, Kind kind, Host* host, Flow* flow = nullptr);
  void handle(const Event& event);
  void wake(Host& host);
  void post(const PostedWrite& write);
  void make_ready(Flow& flow);
  void send_piece(Host& host);
  void finish_sending(Flow& flow, Span left_port_at);
  Span wire_time(Bytes payload) const;

  BitRate rate_{};
  Span one_way_{};
  Span now_{};
  std::uint64_t events_scheduled_ = 0;
  std::priority_queue<Event> events_;
  std::deque<Host> hosts_;
  std::unordered_map<const ibv_context*, Host*> host_by_nic_;
  std::unordered_map<const ibv_qp*, Flow> flows_;
};

}  // namespace crosstalk::test
