#pragma once

#include <span>
#include <string>

#include "core/runtime/workload.h"
#include "core/util/owned.h"

// The interface between the shuffle protocol and a transport. There are three engines: the
// kernel's TCP (etl/kernel/), our own TCP over DPDK (etl/tcp/), and RDMA (rdma/shuffle_engine.h).

namespace crosstalk::etl {

// What a stream has received since the previous poll.
struct ReceiveEvent {
  std::size_t stream = 0;
  Bytes bytes = 0;
  bool closed = false;  // The peer will send no more.
};

struct PollResult {
  bool worked = false;
  std::span<const ReceiveEvent> received;  // It is valid until the next poll.
};

// One thread's connections ("streams"), with the outgoing ones numbered first. After the
// opening greetings only the number of bytes matters, so an engine neither stores nor reads any
// payload. The functions that set up connections are the same as Workload's.
class Engine : NonMovable {
 public:
  virtual ~Engine() = default;

  virtual Endpoint endpoint() const = 0;
  virtual void set_peers(std::span<const Endpoint> ranks) = 0;
  virtual void connect() = 0;
  virtual bool connected() const = 0;
  virtual std::string describe_unconnected() const = 0;
  virtual std::size_t connections_made() const { return 0; }

  virtual void send(std::size_t stream, Bytes bytes) = 0;
  // The bytes that the engine has not yet passed to the network or to the kernel.
  virtual Bytes unsent(std::size_t stream) const = 0;
  // Closes the sending direction, after all queued bytes have been sent.
  virtual void close(std::size_t stream) = 0;

  virtual PollResult poll(Time now) = 0;
  virtual Wakeup wakeup() const = 0;

  // Adds the engine's own counters, such as retransmitted bytes.
  virtual void add_results(RankResult& /*result*/) const {}
  // The bytes that were sent again because they were lost, as far as the engine can tell.
  virtual Bytes bytes_lost() const = 0;
};

}  // namespace crosstalk::etl
