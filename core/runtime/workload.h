#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/model/flows.h"
#include "core/plan/plan.h"
#include "core/plan/tcp_ports.h"
#include "core/results/samples.h"
#include "core/runtime/endpoint.h"
#include "core/runtime/step_events.h"
#include "core/util/clock.h"
#include "core/util/owned.h"

// The interface through which an agent runs a collective, shuffle or probe. In each phase the agent
// exchanges endpoint()s, calls set_peers(), connect(), start() and stop() in that order, and calls
// poll() throughout. state() reports the progress, and result() returns the measurements.

namespace crosstalk {

// The work of one thread of one rank in one phase. The thread communicates only with the thread of
// the same number on other ranks.
struct Assignment {
  const WorkloadPlan& workload;
  std::uint32_t rank = 0;
  Port port;
  std::vector<std::string> rank_names;
  std::uint64_t seed = 0;  // The same on all ranks.
  std::uint32_t thread = 0;
  // A training step publishes these, and a shuffle that is timed to it reads them. Otherwise null.
  std::shared_ptr<StepEvents> step_events;
  // The flows from and to this rank whose labels the controller chose. The seed determines the
  // rest.
  std::vector<RoceFlow> steered;
  std::string kernel_congestion;      // If set, the kernel's TCP uses this congestion control.
  std::optional<TcpPorts> tcp_ports;  // Set only for a rank with one connection.
};

// The times of a phase, on this host's clock.
struct Window {
  Time start;  // The load starts, with the warm-up.
  Time begin;  // The measured time begins.
  Time end;    // The measured time ends.

  bool contains(Time time) const { return begin <= time && time < end; }
};

enum class WorkloadState : std::uint8_t {
  connecting,
  connected,  // Every peer has proved that it is part of this run.
  settled,    // All measured samples have finished. The load continues for the other workloads.
  drained,    // Stopped, with nothing left in flight.
};

// What an idle workload waits for.
struct Wakeup {
  int descriptor = -1;  // Readable when there is work; -1 if only polling can tell.
  Time at = kNever;
};

// Runs one Assignment. Only one thread at a time may use it, and no call blocks. Failures are
// thrown as Error.
class Workload : NonMovable {
 public:
  virtual ~Workload() = default;

  virtual Endpoint endpoint() const = 0;
  // Takes an endpoint for each rank, which may be empty unless this thread communicates with that
  // rank. It sends nothing. Every rank must do this before any rank connects, because a queue pair
  // drops packets that arrive too early and the retry takes seconds.
  virtual void set_peers(std::span<const Endpoint> ranks) = 0;
  virtual void connect() = 0;
  // Describes the connections that are still missing, with the likely remedy.
  virtual std::string describe_unconnected() const = 0;
  // A count that rises while connections are being made. It stays zero if there are only a few.
  virtual std::size_t connections_made() const { return 0; }

  virtual void start(const Window& window) = 0;
  // Records unfinished samples as lower bounds, and begins to drain the load.
  virtual void stop(Time now) = 0;

  // Does any work that is ready, and returns whether there was some.
  virtual bool poll(Time now) = 0;
  virtual Wakeup wakeup() const = 0;

  virtual WorkloadState state() const = 0;
  virtual Bytes bytes_received() const = 0;
  virtual RankResult result() const = 0;
};

}  // namespace crosstalk
