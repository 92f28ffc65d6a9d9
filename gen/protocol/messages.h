#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/model/flows.h"
#include "core/plan/plan.h"
#include "core/results/host_info.h"
#include "core/results/inventory.h"
#include "core/results/probes.h"
#include "core/results/samples.h"
#include "core/results/traces.h"
#include "core/runtime/endpoint.h"
#include "core/util/error.h"
#include "etl/dpdk/port_option.h"

// The control protocol. The controller gives an order, and each agent replies:
//
//   once         Hello → Welcome, perhaps QueryHost → Examined, SetPlan and Prepare → Prepared, and
//                perhaps Listen → Listening, SendHopProbes → Sounded (several)
//   each phase   Open → Opened, Learn → Learned, Connect → Connected, Ping → Pong (several),
//                Start → Settled, Stop → Drained, Ping → Pong (several), Collect → Results
//   between      TraceRoutes → RoutesTraced; Rerank, SizeShuffle and ResizeCollective, which have
//   no reply any time     Watch, which samples counters without load; Halt → Halted, which ends the
//   run
//
// An agent may send Progress or Failure at any time. Fields travel by position, so any change to
// these structs, or to those within them, needs a new kProtocolVersion.
// tests/gen/protocol/wire_format_test.cc fails if it is forgotten.

namespace crosstalk::protocol {

inline constexpr std::uint32_t kProtocolVersion = 7;

// For DPDK to start and links to come up.
inline constexpr Nanos kPrepareLimit = 60s;
// A lossy link must connect, to be measured. At the default qp_timeout, a lost RDMA write is sent
// again after 4.3 s, and a NIC may take four times that.
inline constexpr Nanos kConnectLimit = 20s;

template <typename Value>
struct OfRank {
  std::uint32_t workload = 0;
  std::uint32_t rank = 0;
  Value value;
};

// From an agent to its own worker, as the first message. It is refused at any later time, so no
// controller can send it.
struct Configure {
  std::vector<std::string> nics;
  std::vector<etl::dpdk::DpdkPortOption> dpdk_ports;
  std::optional<BitRate> link_rate;
  std::string cores;            // As given; empty if the agent is to choose.
  std::string control_address;  // At which the controller reached this agent.
};

struct Hello {};
struct Welcome {
  Inventory inventory;
};

struct QueryHost {
  std::vector<std::string> nics;  // Empty: all.
  HostSettings settings;
  Dscp roce_dscp = 0;
};
struct HostInfoReply {
  HostInfo host_info;
};

// The same for all, so that the controller holds one copy.
struct SetPlan {
  Plan plan;
};

struct Prepare {
  std::uint32_t host = 0;
  // Among the run's agents on the same machine.
  std::uint32_t place_on_machine = 0;
  std::uint32_t agents_on_machine = 1;
};
struct Prepared {
  std::vector<OfRank<Port>> ports;
  std::vector<std::string> warnings;
  std::uint32_t nics = 0;  // As in Host.
};

// Gives a shuffle the size that its `load` calls for, once the ports are known.
struct SizeShuffle {
  std::uint32_t workload = 0;
  ShuffleSpec spec;

  void apply_to(Plan& plan) const { plan.workloads.at(workload).spec = spec; }
};

struct Listen {
  std::uint64_t token = 0;
  std::vector<ProbeSource> probe_sources;
};
struct Listening {
  std::vector<std::uint16_t> ports;  // By station.
};

struct SendHopProbes {
  std::vector<ProbeTarget> probe_targets;
  Nanos span{};
};
struct HopProbesReceived {
  std::vector<ProbeResult> heard;
};

struct TraceRoutes {
  std::vector<RouteProbe> probes;
  Nanos gap{};
};
struct RoutesTraced {
  std::vector<std::string> routers;  // By probe. Empty where none answered.
};

// Puts a collective's ranks in another order, and may leave some out.
struct ReorderRanks {
  std::uint32_t workload = 0;
  std::vector<std::uint32_t> order;  // Their numbers so far.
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
    plan.timing = timing;
  }
};

using Endpoints = std::vector<Endpoint>;  // Of one rank, by thread.

struct Watch {};

struct Open {
  Phase phase;
  // Above zero: in place of the workloads, a check of each rank's paths to this many others.
  std::uint32_t path_reach = 0;
  std::vector<RoceFlow> steered;  // From and to this host's ranks.
};
struct Opened {
  std::vector<OfRank<Endpoints>> endpoints;
};

struct Learn {
  std::vector<std::vector<Endpoints>> endpoints;  // By workload, then rank.
};
struct Learned {};

struct Connect {};
struct Connected {};

struct Ping {};
struct Pong {
  Nanos clock{};
  Nanos time_of_day{};
};

struct Start {
  Nanos at{};  // On the agent's clock.
};
struct Progress {
  std::vector<double> bits_per_second;  // Received, by workload.
};
struct Settled {};

struct Stop {};
struct Drained {};  // Or the deadline for that has passed.

struct Collect {};
struct Results {
  std::vector<RankResult> ranks;
  Sampled counters;
};

// Stops at once, with no drain. Even an agent that has failed obeys it.
struct Halt {};
struct Halted {
  Sampled counters;
};

struct Failure {
  Problem problem;
  Error::Code code = Error::Code::other;
};

using Message =
    std::variant<Failure, Configure, Hello, Welcome, Prepare, Prepared, Open, Opened, Learn,
                 Learned, Connect, Connected, Ping, Pong, Start, Progress, Settled, Stop, Drained,
                 Collect, Results, QueryHost, HostInfoReply, Watch, Halt, Halted, ResizeCollective,
                 Listen, Listening, SendHopProbes, HopProbesReceived, TraceRoutes, RoutesTraced,
                 ReorderRanks, SetPlan, SizeShuffle>;

}  // namespace crosstalk::protocol
