#pragma once

#include <span>
#include <string>

#include "core/runtime/workload.h"
#include "core/util/owned.h"

namespace crosstalk::etl {

struct Arrival {
  std::size_t stream = 0;
  Bytes bytes = 0;
  bool closed = false;  // The peer will send no more.
};

struct Activity {
  bool worked = false;
  std::span<const Arrival> arrivals;  // Valid until the next poll.
};

// A thread's TCP connections, numbered as in its Pattern. After the greetings only the count of
// bytes has a meaning, so an engine neither keeps nor reads a payload. The calls mirror Workload's.
class Engine : NonMovable {
 public:
  virtual ~Engine() = default;

  virtual Endpoint endpoint() const = 0;
  virtual void learn(std::span<const Endpoint> ranks) = 0;
  virtual void connect() = 0;
  virtual bool connected() const = 0;
  virtual std::string unconnected() const = 0;

  virtual void send(std::size_t stream, Bytes bytes) = 0;
  // What it has yet to hand to the network, or to the kernel.
  virtual Bytes unsent(std::size_t stream) const = 0;
  // Closes this end's half, after all that was sent.
  virtual void close(std::size_t stream) = 0;

  virtual Activity poll(Time now) = 0;
  virtual Wakeup wakeup() const = 0;

  // Fills in what only an engine knows.
  virtual void count(RankResult& /*result*/) const {}
};

}  // namespace crosstalk::etl
