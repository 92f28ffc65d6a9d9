#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/clock.h"
#include "core/dscp.h"
#include "core/net/address.h"
#include "core/switch_plan.h"
#include "core/units.h"

// A scenario with every default filled in. It grows with hosts, never with pairs of them.

namespace crosstalk {

inline constexpr std::uint16_t kDefaultAgentPort = 7471;

// What carries a rank's load.
enum class Carrier : std::uint8_t { rdma, kernel, dpdk };

enum class Datatype : std::uint8_t { float32, float16, bfloat16, int32 };
inline constexpr auto kDatatypeNames =
    std::to_array<std::string_view>({"float32", "float16", "bfloat16", "int32"});

constexpr std::string_view name_of(Datatype type) {
  return kDatatypeNames.at(static_cast<std::size_t>(type));
}
constexpr Bytes element_bytes(Datatype type) {
  return type == Datatype::float16 || type == Datatype::bfloat16 ? 2 : 4;
}

enum class Congestion : std::uint8_t { cubic, dctcp };
// Also Linux's names.
inline constexpr auto kCongestionNames = std::to_array<std::string_view>({"cubic", "dctcp"});

constexpr std::string_view name_of(Congestion congestion) {
  return kCongestionNames.at(static_cast<std::size_t>(congestion));
}

// What discovery cannot tell about a host.
struct HostSettings {
  std::string rdma_device;
  std::optional<std::uint32_t> gid_index;
  AddressFamily address_family = AddressFamily::any;
  std::optional<BitRate> link_rate;
  bool nic_clock = true;  // Where the NIC has one.
};

struct Host {
  std::string name;
  std::string address;  // Of its agent.
  std::uint16_t port = kDefaultAgentPort;
  HostSettings settings;
};

// What a NIC tells through DCB.
struct Qos {
  std::uint8_t lossless = 0;  // A bit for each priority with PFC.
  // For each DSCP its priority's digit, or a dash. Empty if the NIC trusts PCP.
  std::string priorities;

  bool operator==(const Qos&) const = default;
};

// The port that an agent chose for a rank.
struct Port {
  std::string name;  // An interface or a PCI address; on InfiniBand, perhaps empty.
  // The port beneath any VLAN or virtual function. Ranks of a host with the same one share a link.
  std::string cable;
  std::string address;
  std::string driver;
  std::string firmware;
  std::optional<Qos> qos;
  std::uint32_t mtu = 0;  // The RDMA path MTU, or else the IP MTU.
  bool ipv6 = false;
  bool vlan = false;
  bool emulated = false;
  std::optional<BitRate> link_rate;
  std::optional<BitRate> pcie_rate;
  std::uint32_t pcie_lanes = 0;       // This and the next: zero if unknown.
  std::uint32_t pcie_most_lanes = 0;  // That the card could use.
  std::optional<std::uint32_t> numa_node;
  std::string pci_address;
  std::string congestion_control;     // TCP only.
  std::vector<std::string> offloads;  // This and the next: DPDK only.
  bool shared = false;                // With the kernel, whose address it borrows.
  std::string rdma_device;            // This and the rest: RDMA only.
  std::uint8_t rdma_port = 0;
  std::uint32_t gid_index = 0;
  bool infiniband = false;
  bool nic_clock = false;  // Completions are timed by the NIC, not when they are polled.
};

// A host and one of its NICs.
struct Rank {
  std::uint32_t host = 0;
  std::string nic;  // Empty: the agent chooses.
  Carrier carrier = Carrier::rdma;
  bool sends = true;
  bool receives = true;
  std::optional<Port> port;  // Known once the agent has answered.
};

// The defaults are NCCL's.
struct VerbsSettings {
  std::uint32_t queue_pairs = 1;
  bool split_messages = false;
  std::optional<bool> adaptive_routing;  // Unset: on for InfiniBand only.
  bool relaxed_ordering = true;
  Dscp credit_dscp = 0;
  std::uint8_t service_level = 0;
  std::uint8_t timeout = 20;
  std::uint8_t retries = 7;
};

struct CollectiveSpec {
  Bytes size = 0;
  Datatype datatype = Datatype::float32;
  Carrier transport = Carrier::rdma;
  std::uint32_t channels = 2;
  bool always_reduce = false;
  VerbsSettings verbs;
};

struct ShuffleSpec {
  Bytes burst = 0;
  std::optional<Nanos> every;  // Unset: back to back.
  std::uint32_t connections = 4;
  std::uint32_t in_flight = 2;
  std::optional<BitRate> rate;           // The most payload that each sender may send.
  std::optional<Congestion> congestion;  // Unset: CUBIC over DPDK, and the kernel's own default.
  bool ecn = false;
};

struct ProbeSpec {
  Nanos every = 10ms;
  std::uint8_t service_level = 0;
};

struct WorkloadPlan {
  std::string name;
  Dscp dscp = 0;
  std::uint32_t threads = 1;  // Of each rank.
  std::variant<CollectiveSpec, ShuffleSpec, ProbeSpec> spec;
  std::vector<Rank> ranks;  // A ring runs in this order.
  // Bus bandwidth for a collective; goodput summed over ranks for a shuffle.
  std::optional<BitRate> ceiling;
  // What the fabric is meant to do: give it this much of its ceiling, and remark it so.
  std::optional<double> expect_share;
  std::optional<Dscp> expect_dscp;
  std::optional<int> priority;  // Of its counters, where they cannot show it.

  const CollectiveSpec* collective() const { return std::get_if<CollectiveSpec>(&spec); }
  const ShuffleSpec* shuffle() const { return std::get_if<ShuffleSpec>(&spec); }
  const ProbeSpec* probe() const { return std::get_if<ProbeSpec>(&spec); }
  bool uses_rdma() const { return !ranks.empty() && ranks.front().carrier == Carrier::rdma; }
  std::uint8_t service_level() const;
};

// In the order of WorkloadPlan::spec's alternatives. They also name a scenario's tables.
inline constexpr auto kWorkloadKinds =
    std::to_array<std::string_view>({"collective", "shuffle", "probe"});

// A port that is paused for this share of this long.
struct PauseLimit {
  double share = 0.95;
  Nanos span = 2s;
};

// What is watched beside the workloads' own times.
struct Watching {
  Nanos sample_every = 100ms;  // Zero: the hosts' counters are not read.
  std::optional<PauseLimit> abort_paused = PauseLimit{};
  bool check_paths = true;
};

struct Timing {
  std::uint32_t rounds = 5;
  Nanos warmup = 1s;
  Nanos phase = 10s;
  Nanos deadline = 15s;  // For samples to finish after the phase, and again for the drain.
};

struct Plan {
  std::string name;
  std::uint64_t seed = 1;
  Timing timing;
  Watching watching;
  std::vector<Host> hosts;
  std::vector<SwitchPlan> switches;
  std::vector<WorkloadPlan> workloads;
  std::vector<std::string> checks;
  bool loads = true;  // If not, only its paths are checked, which needs no cores.
};

struct Phase {
  std::uint32_t round = 0;
  std::vector<std::uint32_t> workloads;

  bool together() const { return workloads.size() > 1; }
};

// Every round has each workload alone and, if there are several, all together, in a seeded order.
std::vector<Phase> phases_of(const Plan& plan);
std::vector<std::uint32_t> all_workloads(const Plan& plan);

// Ports and flow labels are drawn from this: a round's phases share their paths, rounds do not.
std::uint64_t round_seed(const Plan& plan, std::uint32_t round, std::uint32_t workload);

// "gpu01", or "gpu01/eth2" where the scenario picked a NIC.
std::string rank_name(const Plan& plan, const Rank& rank);
std::vector<std::string> rank_names(const Plan& plan, const WorkloadPlan& workload);
std::vector<std::string> names_of_ranks(const Plan& plan, const WorkloadPlan& workload,
                                        const std::function<bool(std::size_t)>& chosen);
// "training alone", "together".
std::string phase_name(const Plan& plan, const Phase& phase);
// "rdma" or "tcp" for a collective or probe; "dpdk", "kernel" or "mixed" for a shuffle.
std::string carrier_name(const WorkloadPlan& workload);
// What times its completions: "host", "nic" or "mixed".
std::string_view clock_name(const WorkloadPlan& workload);
// "all_reduce of 32 MiB over RDMA, 8 ranks, DSCP 26 (AF31)".
std::string describe(const WorkloadPlan& workload);

bool is_emulated(const Plan& plan);

}  // namespace crosstalk
