#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/model/flows.h"
#include "core/plan/plan.h"
#include "core/results/samples.h"
#include "core/runtime/endpoint.h"
#include "core/runtime/step_events.h"
#include "core/util/clock.h"
#include "core/util/owned.h"

namespace crosstalk {

// The part of one thread of one rank in one phase. It speaks to the thread of the same number on
// other ranks.
struct Assignment {
  const WorkloadPlan& workload;
  std::uint32_t rank = 0;
  Port port;
  std::vector<std::string> rank_names;
  std::uint64_t seed = 0;  // The same on all ranks.
  std::uint32_t thread = 0;
  // A training step gives them, and a shuffle that is aimed at it takes them. Else null.
  std::shared_ptr<StepEvents> step_events;
  std::vector<RoceFlow> steered;  // From and to this rank, where the seed does not decide them.
};

// A phase on this host's clock.
struct Window {
  Time start;  // Of the load, and so of the warm-up.
  Time begin;  // Of the measured time.
  Time end;

  bool contains(Time time) const { return begin <= time && time < end; }
};

enum class WorkloadState : std::uint8_t {
  connecting,
  connected,  // Every peer has proved that it is part of this run.
  settled,    // Every sample that counts has finished. The load goes on for the others' sake.
  drained,    // Stopped, with nothing left in flight.
};

// What an idle workload waits for.
struct Wakeup {
  int descriptor = -1;  // Readable when there is work; -1 if only polling can tell.
  Time at = kNever;
};

// One assignment in a collective, shuffle or probe. One thread at a time may use it, and no
// call blocks. Failures are thrown as Error.
class Workload : NonMovable {
 public:
  virtual ~Workload() = default;

  virtual Endpoint endpoint() const = 0;
  // Sends nothing. Every rank learns its peers before any connects: a queue pair drops what comes
  // too early, and the retry takes seconds.
  virtual void learn(std::span<const Endpoint> ranks) = 0;
  virtual void connect() = 0;
  // Names what is still unconnected, with the likely remedy.
  virtual std::string unconnected() const = 0;

  virtual void start(const Window& window) = 0;
  // Records what has not finished as lower bounds, and winds the load down.
  virtual void stop(Time now) = 0;

  // Does what can be done now, and says whether there was anything.
  virtual bool poll(Time now) = 0;
  virtual Wakeup wakeup() const = 0;

  virtual WorkloadState state() const = 0;
  virtual Bytes bytes_received() const = 0;
  virtual RankResult result() const = 0;
};

}  // namespace crosstalk
