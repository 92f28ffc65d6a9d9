#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/model/agent_limits.h"
#include "core/model/collective_tuning.h"
#include "core/model/flows.h"
#include "core/model/steady_flow.h"
#include "core/plan/plan.h"
#include "core/results/host_info.h"
#include "core/results/inventory.h"
#include "core/results/probes.h"
#include "core/results/samples.h"
#include "core/results/traces.h"
#include "core/runtime/endpoint.h"
#include "core/util/error.h"
#include "etl/dpdk/port_option.h"

// The messages of the control protocol. The controller sends a command, and each agent replies.
//
// Once, at the start of a run:
//   Hello → Welcome
//   QueryHost → HostInfoReply                     (the doctor only)
//   SetPlan, then Prepare → Prepared
//   ListenForProbes → ProbePorts                  (only when leaves must be found)
//   SendHopProbes → HopProbesReceived             (likewise, several times)
//
// In each phase:
//   Open → Opened, SetPeers → PeersSet, Connect → Connected, Ping → Pong (several times),
//   Start → SamplesFinished, Stop → Drained, Ping → Pong (several times), Collect → Results
//   StopConnecting, before Connected, if no connection has been made for kConnectTimeout
//
// Between phases:
//   TraceRoutes → RoutesTraced
//   ReorderRanks, SizeShuffle, FitCollective, ResizeCollective and SetTiming, which have no reply
//
// At any time:
//   SampleCounters, which starts reading counters without load, and has no reply
//   Halt → Halted, which ends the run
//   Progress and Failure, from an agent

namespace crosstalk::protocol {

// Adding, removing or retyping a field changes protocol_version() by itself. Raise this number for
// a change that the types do not show: a new meaning, or two fields of one type that swap places.
inline constexpr std::uint32_t kProtocolRevision = 7;

// How long Prepare may take. DPDK must start, and links must come up.
inline constexpr Nanos kPrepareTimeout = 60s;
// How long Connect may go on while no agent makes a connection. Even a lossy link must connect, so
// that it can be measured. At the default qp_timeout, a lost RDMA write is sent again after 4.3 s,
// and a NIC may take four times that.
inline constexpr Nanos kConnectTimeout = 20s;
// How long Connect may take in all.
inline constexpr Nanos kMaxConnectTime = 300s;

struct RankId {
  std::uint32_t workload = 0;
  std::uint32_t rank = 0;

  auto operator<=>(const RankId&) const = default;
};

// A value that belongs to one rank of one workload.
template <typename Value>
struct RankValue {
  std::uint32_t workload = 0;
  std::uint32_t rank = 0;
  Value value;
};

// The agent's command-line flags, which it sends to its own worker as the first message. The worker
// refuses it at any later time, so no controller can send it.
struct Configure {
  std::vector<std::string> nics;
  std::vector<etl::dpdk::DpdkPortOption> dpdk_ports;
  std::optional<BitRate> link_rate;
  std::string cores;            // The text of --cores, or empty if the agent chooses.
  std::string control_address;  // The local address that the controller or launcher connected to.
  bool in_pod = false;
  std::string run_id;  // A random name for this run on this agent.
};

struct Hello {};
struct Welcome {
  Inventory inventory;
  std::string run_id;
};

struct QueryHost {
  std::vector<std::string> nics;  // An empty list means every NIC.
  HostSettings settings;
  Dscp roce_dscp = 0;
};
struct HostInfoReply {
  HostInfo host_info;
};

// This is the same for every agent, so the controller encodes it only once.
struct SetPlan {
  Plan plan;
};

// Tells the agent which of the plan's hosts it is, and makes it open its ports.
struct Prepare {
  std::uint32_t host = 0;
  // Agents on one machine divide its cores. These give this agent's index and their number.
  std::uint32_t index_on_machine = 0;
  std::uint32_t agents_on_machine = 1;
};
struct Prepared {
  std::vector<RankValue<Port>> ports;
  std::vector<std::string> warnings;
  std::uint32_t nics = 0;  // How many NICs the agent could load.
  AgentLimits limits;
};

// Gives a shuffle the size that its `load` calls for, once the ports are known.
struct SizeShuffle {
  std::uint32_t workload = 0;
  ShuffleSpec spec;

  void apply_to(Plan& plan) const { plan.workloads.at(workload).spec = spec; }
};

// Opens a socket on each source NIC, for finding which NICs share a leaf.
struct ListenForProbes {
  std::uint64_t token = 0;
  std::vector<ProbeSource> probe_sources;
};
struct ProbePorts {
  std::vector<std::uint16_t> ports;  // The UDP port of each probe source.
};

struct SendHopProbes {
  std::vector<ProbeTarget> probe_targets;
  Nanos span{};
};
struct HopProbesReceived {
  std::vector<ProbeResult> results;
};

struct TraceRoutes {
  std::vector<RouteProbe> probes;
  Nanos gap{};
};
struct RoutesTraced {
  std::vector<std::string> routers;  // For each probe, the router that answered, or empty.
};

// Puts a collective's ranks in another order, and may leave some out.
struct ReorderRanks {
  std::uint32_t workload = 0;
  std::vector<std::uint32_t> order;  // The present numbers of the ranks, in their new order.
  std::vector<LostRail> lost_rails;

  void apply_to(Plan& plan) const {
    plan.workloads.at(workload).reorder(order);
    plan.workloads.at(workload).lost_rails = lost_rails;
  }
};

// Gives a collective another size for the phases to come. The ports stay as they are.
struct ResizeCollective {
  std::uint32_t workload = 0;
  Bytes size = 0;
  Timing timing;

  void apply_to(Plan& plan) const {
    std::get<CollectiveSpec>(plan.workloads.at(workload).spec).size = size;
    choose_algorithm(plan.workloads.at(workload));
    plan.timing = timing;
  }
};

// Gives a collective the settings that its links call for, once the ports are known.
struct FitCollective {
  std::uint32_t workload = 0;
  CollectiveSpec spec;

  void apply_to(Plan& plan) const { plan.workloads.at(workload).spec = spec; }
};

// Replaces the plan's timing for the phases to come.
struct SetTiming {
  Timing timing;
};

using Endpoints = std::vector<Endpoint>;  // One rank's addresses, indexed by thread.

struct SampleCounters {};

// Creates the buffers, queue pairs and listening sockets of a phase.
struct Open {
  Phase phase;
  // If this is above zero, no workload runs. Each rank checks its paths to this many others
  // instead.
  std::uint32_t path_check_peers = 0;
  std::vector<RoceFlow> steered;  // The steered flows that start or end on this host.
  // The steady flows that start or end on this host. A phase that has them runs no workload.
  std::vector<SteadyFlow> steady_flows;
  std::optional<Timing> timing;  // Set in a phase of steady flows, and applies only to that phase.
};
struct Opened {
  std::vector<RankValue<Endpoints>> endpoints;
  std::vector<RankId> peers;  // The ranks whose endpoints this host needs.
};

// Gives a host the endpoints that it asked for. Queue pairs become ready, but nothing is sent yet.
struct SetPeers {
  std::vector<RankValue<Endpoints>> endpoints;
};
struct PeersSet {};

struct Connect {};
struct Connected {};
// An agent that still lacks a connection replies with a Failure that describes it.
struct StopConnecting {};

struct Ping {};
struct Pong {
  Nanos clock{};
  Nanos time_of_day{};
};

struct Start {
  Nanos at{};  // When the load begins, on the agent's own clock.
};
// During Connect, an agent sends an empty one whenever it has made more connections.
struct Progress {
  std::vector<double> bits_per_second;  // The rate that each workload is receiving.
};
// Every sample that counts has finished. The load goes on until Stop.
struct SamplesFinished {};

struct Stop {};
// All traffic has been delivered, or the deadline for that has passed.
struct Drained {};

struct Collect {};
struct Results {
  std::vector<RankResult> ranks;
  SampledCounters counters;
};

// Stops the load at once, without draining. Even an agent that has failed carries it out.
struct Halt {};
struct Halted {
  SampledCounters counters;
};

struct Failure {
  Problem problem;
  Error::Code code = Error::Code::other;
  std::string busy_with;  // If the agent has another run, its Configure::run_id.
};

using Message =
    std::variant<Failure, Configure, Hello, Welcome, Prepare, Prepared, Open, Opened, SetPeers,
                 PeersSet, Connect, Connected, Ping, Pong, Start, Progress, SamplesFinished, Stop,
                 Drained, Collect, Results, QueryHost, HostInfoReply, SampleCounters, Halt, Halted,
                 ResizeCollective, ListenForProbes, ProbePorts, SendHopProbes, HopProbesReceived,
                 TraceRoutes, RoutesTraced, ReorderRanks, SetPlan, SizeShuffle, StopConnecting,
                 SetTiming, FitCollective>;

}  // namespace crosstalk::protocol
