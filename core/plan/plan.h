#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/plan/dscp.h"
#include "core/plan/specs.h"
#include "core/plan/switch_plan.h"
#include "core/plan/topology.h"
#include "core/util/clock.h"
#include "core/util/ip_address.h"
#include "core/util/traits.h"
#include "core/util/units.h"

// A scenario with every default filled in. It grows with hosts, never with pairs of them.

namespace crosstalk {

inline constexpr std::uint16_t kDefaultAgentPort = 7471;
inline constexpr std::uint32_t kMaxThreadsPerRank = 64;

// What discovery cannot tell about a host.
struct HostSettings {
  std::string rdma_device;
  std::string rdma_filter;  // As NCCL_IB_HCA.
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
  std::uint32_t nics = 0;  // How many its agent could load. Zero until the agent has answered.
};

// What a NIC tells through DCB.
struct Qos {
  std::uint8_t lossless = 0;  // A bit for each priority with PFC.
  // For each DSCP its priority's digit, or a dash. Empty if the NIC trusts PCP.
  std::string priorities;

  // Unknown if the NIC trusts PCP.
  std::optional<int> priority_of(Dscp dscp) const;
  bool is_lossless(int priority) const { return (lossless >> priority & 1) != 0; }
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
  std::uint32_t pcie_lanes = 0;      // This and the next: zero if unknown.
  std::uint32_t pcie_max_lanes = 0;  // That the card could use.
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
  TransportKind transport_kind = TransportKind::rdma;
  bool sends = true;
  bool receives = true;
  std::optional<Port> port;  // Known once the agent has answered.
  std::uint32_t rail = 0;    // Its place among its host's ranks, as they were listed.
  std::optional<std::uint32_t> leaf;
};

// A rail whose ring cannot run. Its ranks have been taken out of the plan.
struct LostRail {
  std::uint32_t rail = 0;
  std::vector<std::string> nics;  // Those that are down or cut off.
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
  std::string vrf;              // Of its kernel ranks' interfaces.
  bool background = false;      // No phase waits for its samples.
  bool every_nic = false;       // Each rank is yet to become one for each of its agent's NICs.
  std::uint32_t rails = 1;      // The most ranks on one host.
  std::vector<LostRail> lost_rails;

  // Calls the handler that takes this workload's kind of spec. Code that must treat every kind uses
  // this, with one handler for each, so that it fails to compile when a kind is added.
  template <typename... Handlers>
  decltype(auto) visit(Handlers... handlers) const {
    return std::visit(Overloaded{std::move(handlers)...}, spec);
  }

  // Each returns null for any other kind. They are for features that only one kind has.
  const CollectiveSpec* collective() const { return std::get_if<CollectiveSpec>(&spec); }
  const ShuffleSpec* shuffle() const { return std::get_if<ShuffleSpec>(&spec); }
  const ProbeSpec* probe() const { return std::get_if<ProbeSpec>(&spec); }
  const TrainingStep* step() const;
  const Ingest* ingest() const;
  std::uint32_t rank_count() const { return static_cast<std::uint32_t>(ranks.size()); }
  // If so, its ranks are in the order of their rails, and each ring keeps its own pace.
  bool has_ring_per_rail() const;
  std::uint32_t ring_size() const;
  std::uint32_t next_rank(std::uint32_t rank) const;
  // Whether no packet of it passes from one rail to another.
  bool keeps_to_rails() const;
  // Keeps the ranks with these numbers, in this order.
  void reorder(const std::vector<std::uint32_t>& order);
  bool uses_rdma() const {
    return !ranks.empty() && ranks.front().transport_kind == TransportKind::rdma;
  }
  std::uint8_t service_level() const;
};

// In the order of WorkloadPlan::spec's alternatives; then the shuffle that reads batches. They also
// name a scenario's tables.
inline constexpr auto kWorkloadKinds =
    std::to_array<std::string_view>({"collective", "shuffle", "probe", "ingest"});

// A port that is paused for this share of this long.
struct PauseLimit {
  double share = 0.95;
  Nanos span = 2s;
};

// What is watched beside the workloads' own times.
struct Monitoring {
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
  Monitoring monitoring;
  std::vector<Host> hosts;
  std::vector<SwitchPlan> switches;
  std::vector<WorkloadPlan> workloads;
  std::vector<std::string> checks;
  bool loads = true;           // If not, only its paths are checked, which needs no cores.
  bool only_together = false;  // No workload has a phase alone, unless it is the only one.
  Topology topology;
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
// By leaf: "gpu01", or "gpu01/eth2" where the host has several NICs on leaves.
std::vector<std::vector<std::string>> nics_by_leaf(const Plan& plan);
// "training alone", "together".
std::string phase_name(const Plan& plan, const Phase& phase);
// "rdma" or "tcp" for a collective or probe; "dpdk", "kernel" or "mixed" for a shuffle.
std::string transport_kind_name(const WorkloadPlan& workload);
// What times its completions: "host", "nic" or "mixed".
std::string_view clock_name(const WorkloadPlan& workload);
std::string_view kind_name(const WorkloadPlan& workload);

bool is_emulated(const Plan& plan);

}  // namespace crosstalk
