#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/plan/dscp.h"
#include "core/plan/host.h"
#include "core/plan/specs.h"
#include "core/plan/stored_fields.h"
#include "core/plan/switch_plan.h"
#include "core/plan/topology.h"
#include "core/util/clock.h"
#include "core/util/traits.h"
#include "core/util/units.h"

// The Plan describes a whole run: the scenario with every default filled in, and the ports and
// topology that were discovered. The controller sends it to every agent and stores it in run.db.
// Its size is linear in the number of hosts, because it holds nothing for each pair of them.
//
// The control protocol serialises these structs with Boost.PFR, so they must stay aggregates.

namespace crosstalk {

inline constexpr std::uint32_t kMaxThreadsPerRank = 64;
inline constexpr std::uint32_t kDefaultMaxSamples = 20'000;

// One participant in a workload: a host and one of its NICs.
struct Rank {
  std::uint32_t host = 0;  // An index into Plan::hosts.
  std::string nic;         // If empty, the agent chooses.
  TransportKind transport_kind = TransportKind::rdma;
  bool sends = true;
  bool receives = true;
  std::optional<Port> port;  // Known once the agent has answered.
  std::uint32_t rail = 0;    // The rank's position among its host's ranks, in the listed order.
  std::optional<std::uint32_t> leaf;  // An index into Topology::leaves.

  bool operator==(const Rank&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("host", self.host), stored("nic", self.nic),
          stored("carrier", self.transport_kind), stored("sends", self.sends),
          stored("receives", self.receives), stored("port", self.port), stored("rail", self.rail),
          stored("leaf", self.leaf));
  }
};

// A rail whose ring cannot run. Its ranks have been removed from the plan.
struct LostRail {
  std::uint32_t rail = 0;
  std::vector<std::string> nics;  // The NICs that are down or unreachable.

  bool operator==(const LostRail&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("rail", self.rail), stored("nics", self.nics));
  }
};

// Why a workload has its number of threads. Every value but `given` means threads = "auto".
CROSSTALK_NAMED_ENUM(ThreadsReason, given, not_chosen, link_rate, unknown_link_rate, free_cores,
                     indivisible, shared_port, trial, refused)

struct WorkloadPlan {
  std::string name;
  Dscp dscp = 0;
  std::uint32_t threads = 1;  // Per rank.
  WorkloadSpec spec;
  std::vector<Rank> ranks;  // A ring runs in this order.
  // The highest rate that the links allow: bus bandwidth for a collective, and goodput summed over
  // all ranks for a shuffle.
  std::optional<BitRate> ceiling;
  // The share of its ceiling that the workload should get while the others run.
  std::optional<double> expect_share;
  std::optional<Dscp> expect_dscp;  // The DSCP that the fabric should remark its packets to.
  std::optional<int> priority;      // Its 802.1p priority, if the counters cannot reveal it.
  std::string vrf;                  // The VRF whose interface a kernel TCP rank uses.
  bool background = false;          // A phase does not wait for this workload's samples.
  bool every_nic = false;   // Each rank is still to be expanded into one rank per NIC of its host.
  std::uint32_t rails = 1;  // The maximum number of ranks on one host.
  std::vector<LostRail> lost_rails;
  std::uint32_t max_samples = kDefaultMaxSamples;  // How many a rank keeps from one phase.
  ThreadsReason threads_reason = ThreadsReason::given;
  bool connections_follow_threads = false;  // Neither a key nor a preset set `connections`.
  std::optional<std::uint32_t> max_nics;  // With `every_nic`, only this many of each host are used.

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
  const Job* job() const;
  const Ingest* ingest() const;

  std::uint32_t rank_count() const { return static_cast<std::uint32_t>(ranks.size()); }
  // Whether each rail runs an independent ring. If so, `ranks` is sorted by rail.
  bool has_ring_per_rail() const;
  std::uint32_t ring_size() const;
  // The number of NICs on each host that a ring's channels take in turn, or 1 if it does not
  // rotate.
  std::uint32_t rotated_nics() const;
  // The rank that follows `rank` in its ring. If the ring rotates, that is so on its first channel.
  std::uint32_t next_rank(std::uint32_t rank) const;
  // The number of rails among which a shuffle is divided, or 1 for another workload. Each rail has
  // the same hosts in the same roles, and `ranks` is sorted by rail.
  std::uint32_t shuffle_rails() const { return shuffle() != nullptr ? rails : 1; }
  // Whether no packet crosses from one rail to another.
  bool stays_on_rails() const;
  // Keeps only the ranks whose indices are in `order`, in that order.
  void reorder(const std::vector<std::uint32_t>& order);
  bool uses_rdma() const {
    return !ranks.empty() && ranks.front().transport_kind == TransportKind::rdma;
  }
  bool uses_dpdk() const;  // Whether any rank does.
  std::uint8_t service_level() const;

  bool operator==(const WorkloadPlan&) const = default;
  static void fields(auto& self, auto visit_fields) {
    visit_fields(stored("name", self.name), stored("dscp", self.dscp),
                 stored("threads", self.threads), flattened(self.spec),
                 stored("ceiling_bps", self.ceiling), stored("expect_share", self.expect_share),
                 stored("expect_dscp", self.expect_dscp), stored("priority", self.priority),
                 stored("vrf", self.vrf), stored("background", self.background),
                 stored("every_nic", self.every_nic), stored("rails", self.rails),
                 stored("lost_rails", self.lost_rails), stored("max_samples", self.max_samples),
                 stored("threads_reason", self.threads_reason),
                 stored("connections_follow_threads", self.connections_follow_threads),
                 stored("max_nics", self.max_nics), stored("ranks", self.ranks));
  }
};

// The run is aborted when a port is paused for `share` of any window of length `span`.
struct PauseLimit {
  double share = 0.95;
  Nanos span = 2s;

  bool operator==(const PauseLimit&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("share", self.share), stored("span_ns", self.span));
  }
};

// What a run observes in addition to the workloads' own timings.
struct Monitoring {
  Nanos sample_every = 100ms;  // How often the hosts' counters are read. Zero means never.
  std::optional<PauseLimit> abort_paused = PauseLimit{};
  bool check_paths = true;

  bool operator==(const Monitoring&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("sample_every_ns", self.sample_every), stored("abort_paused", self.abort_paused),
          stored("check_paths", self.check_paths));
  }
};

struct Timing {
  std::uint32_t rounds = 5;
  Nanos warmup = 1s;
  Nanos phase = 10s;
  // The time allowed for samples to finish after a phase. The drain is allowed the same again.
  Nanos deadline = 15s;

  bool operator==(const Timing&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("rounds", self.rounds), stored("warmup_ns", self.warmup),
          stored("phase_ns", self.phase), stored("deadline_ns", self.deadline));
  }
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
  bool loads = true;  // If false, the run only checks paths, so it needs no dedicated cores.
  bool only_together = false;  // Omit the phases in which one of several workloads runs alone.
  Topology topology;

  bool operator==(const Plan&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("name", self.name), stored("seed", self.seed), flattened(self.timing),
          flattened(self.monitoring), stored("only_together", self.only_together),
          stored("hosts", self.hosts), stored("switches", self.switches),
          stored("topology", self.topology), stored("workloads", self.workloads),
          stored("checks", self.checks), not_stored(self.loads));
  }
};

// One measured period, in which either one workload or all of them run.
struct Phase {
  std::uint32_t round = 0;
  std::vector<std::uint32_t> workloads;  // Indices into Plan::workloads.

  bool together() const { return workloads.size() > 1; }
};

// Every round runs each workload alone and, if there are several, all of them together. The order
// within a round is shuffled by the plan's seed.
std::vector<Phase> phases_of(const Plan& plan);
std::vector<std::uint32_t> all_workloads(const Plan& plan);

// The seed for TCP ports and flow labels. All phases of a round therefore use the same ECMP paths,
// and each round uses different ones.
std::uint64_t round_seed(const Plan& plan, std::uint32_t round, std::uint32_t workload);

// "gpu01", or "gpu01/eth2" if the rank names a NIC.
std::string rank_name(const Plan& plan, const Rank& rank);
std::vector<std::string> rank_names(const Plan& plan, const WorkloadPlan& workload);
// The names of the ranks whose index satisfies `predicate`.
std::vector<std::string> rank_names_where(const Plan& plan, const WorkloadPlan& workload,
                                          const std::function<bool(std::size_t)>& predicate);
// The NICs on each leaf, as "gpu01", or as "gpu01/eth2" if the topology has several of that host's.
std::vector<std::vector<std::string>> nics_by_leaf(const Plan& plan);
// "training alone" or "together".
std::string phase_name(const Plan& plan, const Phase& phase);
// "rdma" or "tcp" for a collective or probe; "dpdk", "kernel", "mixed" or "rdma" for a shuffle.
std::string transport_kind_name(const WorkloadPlan& workload);
// The clock that times the workload's completions: "host", "nic" or "mixed".
std::string_view clock_name(const WorkloadPlan& workload);
// The name of its WorkloadKind.
std::string_view kind_name(const WorkloadPlan& workload);

// Whether any rank uses an emulated NIC.
bool is_emulated(const Plan& plan);

}  // namespace crosstalk
