#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/studies/accept/flow_run.h"
#include "gen/commands/accept/setup.h"

// The flows with which the links, bisection, incast and interference stages load the fabric, and
// the interface through which they are traced and run. All rates here are line rates, with headers.

namespace crosstalk::accept {

// With --transport tcp, the flows that stand for RoCE use the kernel's TCP in RoCE's class.
enum class FlowClass : std::uint8_t { roce, tcp, tcp_in_roce_class };

struct Flow {
  // Long enough to ride out a host's scheduling delays, and short enough that a slow link's queue
  // empties before the next run. On a fast link, kMaxFlowWindow limits the data in flight instead.
  static constexpr Nanos kUsualWindow = 40ms;

  std::size_t from = 0;  // Indexes into AcceptSetup::nics.
  std::size_t to = 0;
  BitRate rate;
  std::optional<std::uint32_t> spine;  // Set if it is planned over one.
  FlowClass flow_class = FlowClass::roce;
  Nanos window = kUsualWindow;  // The data that may be in flight, as a time at `rate`.
  // Steering sets these two. The label decides the source port, over RDMA and over TCP.
  std::uint32_t label = 0;
  std::optional<std::uint16_t> listener;  // Numbers the steered flows into one NIC.
};

// One TCP connection is asked for at most this, which one core can carry.
inline constexpr BitRate kMaxRatePerConnection{25e9};

TransportKind transport_of(const AcceptSetup& setup, const Flow& flow);
// Adds `flow`, divided among as many connections as its transport needs.
void add_flow(const AcceptSetup& setup, Flow flow, std::vector<Flow>& flows);
BitRate total_rate(std::span<const Flow> flows);
// The NICs that send, and then those that only receive, each once.
std::vector<std::size_t> nics_in(std::span<const Flow> flows);
// The switches on the flow's path, as far as they are known.
std::vector<std::string> switches_on(const AcceptSetup& setup, const Flow& flow);

// The warm-up and the measured time of a run of flows.
Timing flow_timing(Nanos phase);

class FlowRunner {
 public:
  virtual ~FlowRunner() = default;

  // Returns the spine that each flow's packets take, or nothing if its probe got no answer.
  virtual std::vector<std::optional<std::uint32_t>> trace(std::span<const Flow> flows) = 0;
  // Runs all flows at once. The result has a record for each, in order, and its name is its folder.
  virtual analysis::FlowRun run(const std::string& name, std::span<const Flow> flows,
                                const Timing& timing) = 0;
};

}  // namespace crosstalk::accept
