#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/plan/dscp.h"
#include "core/plan/job.h"
#include "core/plan/stored_fields.h"
#include "core/util/clock.h"
#include "core/util/enum_names.h"
#include "core/util/units.h"

// What each kind of workload sends, and when. gen/scenario fills in these structs from a scenario's
// keys, and docs/reference/scenario-keys.md describes those keys.

namespace crosstalk {

// How a rank sends: RDMA verbs, the kernel's TCP, or crosstalk's own TCP over DPDK.
CROSSTALK_NAMED_ENUM(TransportKind, rdma, kernel, dpdk)

CROSSTALK_NAMED_ENUM(Sharding, data_parallel, fsdp)

// The order of a collective's ranks. With `rail`, each rail has a ring of its own.
CROSSTALK_NAMED_ENUM(Placement, listed, leaf, rail, random)

// How a collective's flows are spread over the spines.
CROSSTALK_NAMED_ENUM(Balance, ecmp, spray, ethereal)

// How data reaches a rank on another rail: through a spine, or by first moving within the sending
// host to the NIC on the receiver's rail.
CROSSTALK_NAMED_ENUM(CrossRail, spine, host)

// TCP congestion control algorithms, named as in Linux.
CROSSTALK_NAMED_ENUM(Congestion, cubic, dctcp)

// The settings of a collective's RDMA connections. The defaults are NCCL's.
struct VerbsSettings {
  std::uint32_t queue_pairs = 1;
  bool split_messages = false;
  std::optional<bool> adaptive_routing;  // If unset, it is on for InfiniBand and off for RoCE.
  bool relaxed_ordering = true;
  Dscp credit_dscp = 0;
  std::uint8_t service_level = 0;
  std::uint8_t timeout = 20;
  std::uint8_t retries = 7;
  bool ece = true;  // Whether to use enhanced connection establishment, if the NICs have it.
  bool queue_pairs_follow_bonds =
      false;  // `queue_pairs` is a default, still to be raised on bonds.

  bool operator==(const VerbsSettings&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("queue_pairs", self.queue_pairs), stored("split_messages", self.split_messages),
          stored("adaptive_routing", self.adaptive_routing),
          stored("relaxed_ordering", self.relaxed_ordering),
          stored("credit_dscp", self.credit_dscp), stored("service_level", self.service_level),
          stored("qp_timeout", self.timeout), stored("qp_retries", self.retries),
          stored("ece", self.ece),
          stored("queue_pairs_follow_bonds", self.queue_pairs_follow_bonds));
  }
};

// Makes each iteration a training step, which computes and exchanges the collective's data in
// buckets of equal size.
struct TrainingStep {
  Nanos compute{};
  std::uint32_t buckets = 1;
  Sharding sharding = Sharding::data_parallel;  // FSDP ignores CollectiveSpec::op.
  bool overlap = false;

  bool operator==(const TrainingStep&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("compute_ns", self.compute), stored("buckets", self.buckets),
          stored("sharding", self.sharding), stored("overlap", self.overlap));
  }
};

struct CollectiveSpec {
  Bytes size = 0;  // The size that nccl-tests would print.
  Datatype datatype = Datatype::float32;
  TransportKind transport = TransportKind::rdma;
  std::uint32_t channels = 2;
  bool always_reduce = false;  // Timed iterations also compute and verify the sums.
  VerbsSettings verbs;
  Op op = Op::all_reduce;
  std::string algorithm = "ring";  // A name from core/algorithms/algorithms.cc.
  std::uint32_t root = 0;          // The rank that a broadcast starts from.
  std::optional<TrainingStep> step;
  // The warm-up and the measured time are each extended until they have this many iterations.
  std::uint32_t min_warmups = 0;
  std::uint32_t min_iterations = 1;
  Placement placement = Placement::listed;
  Balance balance = Balance::ecmp;
  CrossRail cross_rail = CrossRail::spine;
  // Each channel enters and leaves every host through one NIC, and the channels take the NICs in
  // turn. The ranks are then listed host by host, and every host has a rank on every rail.
  bool rotates = false;
  // `channels` is a default for one NIC, which is still to be multiplied if the ring rotates.
  bool channels_per_nic = false;
  // `channels` is a default for links of up to 400G, which is still to be raised for faster ones.
  bool channels_follow_rate = false;
  Protocol protocol = Protocol::simple;
  // If set, `algorithm` or `protocol` holds NCCL's choice for the size, the ranks and `link_rate`.
  bool chooses_algorithm = false;
  bool chooses_protocol = false;
  std::optional<BitRate> link_rate;  // The slowest port's, once the ports are known.
  // In an all-to-all, the first rank gets this many times as much from each sender as any other.
  double skew = 1;
  // If not empty, it has the bytes of an all-to-all, with a row for each sender.
  std::vector<std::vector<Bytes>> matrix;
  // A job also has a `step`, of which only the compute time is used. Its `size` is the most that
  // one NIC sends in a step.
  std::optional<Job> job;

  // These three limit NCCL's choices, as its variables do. Only a sweep sets them.
  std::optional<Protocol> excluded_protocol;
  std::optional<std::uint32_t> min_channels;
  std::optional<std::uint32_t> max_channels;

  bool follows_nccl() const { return chooses_algorithm || chooses_protocol; }
  bool is_fsdp() const { return step && step->sharding == Sharding::fsdp; }
  // The size of one exchange.
  Bytes bucket() const { return step ? size / step->buckets : size; }

  bool operator==(const CollectiveSpec&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("op", self.op), stored("algorithm", self.algorithm), stored("root", self.root),
          stored("step", self.step), stored("least_warmups", self.min_warmups),
          stored("least_iterations", self.min_iterations), stored("placement", self.placement),
          stored("balance", self.balance), stored("cross_rail", self.cross_rail),
          stored("size_bytes", self.size), stored("datatype", self.datatype),
          stored("carrier", self.transport), stored("channels", self.channels),
          stored("rotates", self.rotates), stored("channels_per_nic", self.channels_per_nic),
          stored("channels_follow_rate", self.channels_follow_rate),
          stored("always_reduce", self.always_reduce), flattened(self.verbs),
          stored("protocol", self.protocol), stored("auto_algorithm", self.chooses_algorithm),
          stored("auto_protocol", self.chooses_protocol), stored("link_rate_bps", self.link_rate),
          stored("skew", self.skew), stored("matrix", self.matrix), stored("job", self.job),
          stored("excluded_protocol", self.excluded_protocol),
          stored("min_channels", self.min_channels), stored("max_channels", self.max_channels));
  }
};

// Each sender sends at a steady rate, and at a higher rate at the start of every period. Bursts are
// spaced so as to produce those rates.
struct PeakProfile {
  BitRate steady;
  BitRate peak;
  Nanos peak_duration{};

  bool operator==(const PeakProfile&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("steady_bps", self.steady), stored("peak_bps", self.peak),
          stored("peak_ns", self.peak_duration));
  }
};

// A random share of the bursts starts late.
struct Stragglers {
  double share = 0;
  Nanos delay{};

  bool operator==(const Stragglers&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("share", self.share), stored("delay_ns", self.delay));
  }
};

// The hot rank receives `factor` times as much from each sender as any other receiver does. In
// a shuffle on several rails it is on the first, and the same host is hot on the others.
struct Skew {
  double factor = 1;
  std::uint32_t hot_rank = 0;

  bool operator==(const Skew&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("factor", self.factor), stored("hot_rank", self.hot_rank));
  }
};

// Aligns a shuffle with a training workload: while both run, one burst is due in each step.
struct StepAlignment {
  std::uint32_t workload = 0;  // An index into Plan::workloads.
  bool at_compute = false;     // The burst starts with the compute, not with the first exchange.

  bool operator==(const StepAlignment&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("workload", self.workload), stored("at_compute", self.at_compute));
  }
};

// Makes a shuffle model trainers that read from storage. Each burst is one batch. The trainers
// consume one batch in each period, and request another as they do.
struct Ingest {
  std::uint32_t gpus = 0;
  double samples_per_second = 0;  // Per GPU.
  Bytes sample_size = 0;

  bool operator==(const Ingest&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("gpus", self.gpus), stored("samples_per_second", self.samples_per_second),
          stored("sample_bytes", self.sample_size));
  }
};

// One stage of a job such as Spark's. Its bursts are spread evenly over its duration.
struct Stage {
  Nanos start{};  // Counted from the start of a period.
  Nanos duration{};
  Bytes size = 0;  // What a host receives in all of the bursts, if its weight is the mean.
  std::uint32_t bursts = 1;
  // The hosts' weights as receivers and as senders. A list is repeated if there are more hosts.
  std::vector<double> reads;
  std::vector<double> writes;

  bool operator==(const Stage&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("start_ns", self.start), stored("duration_ns", self.duration),
          stored("size_bytes", self.size), stored("bursts", self.bursts),
          stored("reads", self.reads), stored("writes", self.writes));
  }
};

// The share of a phase that passes before a burst that is sent once in each phase.
inline constexpr double kEarliestSingleBurst = 0.2;
inline constexpr double kLatestSingleBurst = 0.4;

struct ShuffleSpec {
  Bytes burst = 0;                // What one sender sends to all of its receivers together.
  std::optional<Nanos> every;     // The period of the bursts. If unset, they run back to back.
  std::uint32_t connections = 4;  // From each sender to each receiver.
  std::uint32_t in_flight = 2;    // The maximum number of unfinished bursts per sender.
  std::optional<BitRate> rate;    // The maximum payload rate of each sender.
  // If unset, DPDK uses CUBIC and the kernel uses its default.
  std::optional<Congestion> congestion;
  bool ecn = false;
  // Each sender's mean rate, as a share of its link. It sets `burst`, or without `every` it sets
  // `rate`; see core/model/shuffle_size.h.
  std::optional<double> load;
  bool burst_follows_rate = false;  // The scenario gave no size, so `burst` is derived from `rate`.

  std::string preset;
  bool pull = false;           // Receivers request each block.
  std::optional<Bytes> block;  // If unset, a connection's whole part of a burst is one block.
  std::optional<Bytes> bytes_in_flight;  // The limit per sender, or per receiver with `pull`.
  // The size of the buffer in which `rate` holds data back. Any overflow is sent at once.
  std::optional<Bytes> staging;

  std::optional<Skew> skew;
  bool incast = false;  // All senders send each whole burst to the same receiver.

  bool random_arrivals = false;  // Bursts are a Poisson process, and `every` is the mean gap.
  std::optional<PeakProfile> peak_profile;  // If set, `every` is the period of the peaks.
  std::optional<Stragglers> stragglers;
  std::optional<StepAlignment> aim;
  std::optional<Ingest> ingest;
  // If not empty, these run once in every period, and `burst` is the mean size of their bursts.
  std::vector<Stage> stages;
  // `every` is longer than a phase, so each phase has one burst, whose cost is scaled by `every`.
  bool once_per_phase = false;

  bool operator==(const ShuffleSpec&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("burst_bytes", self.burst), stored("every_ns", self.every),
          stored("connections", self.connections), stored("in_flight", self.in_flight),
          stored("rate_bps", self.rate), stored("congestion", self.congestion),
          stored("ecn", self.ecn), stored("load", self.load),
          stored("burst_follows_rate", self.burst_follows_rate), stored("preset", self.preset),
          stored("pull", self.pull), stored("block_bytes", self.block),
          stored("bytes_in_flight", self.bytes_in_flight), stored("staging_bytes", self.staging),
          stored("skew", self.skew), stored("incast", self.incast),
          stored("random_arrivals", self.random_arrivals), stored("heartbeat", self.peak_profile),
          stored("stragglers", self.stragglers), stored("aim", self.aim),
          stored("ingest", self.ingest), stored("stages", self.stages),
          stored("once_per_phase", self.once_per_phase));
  }
};

// Each rank periodically measures the RDMA round-trip time to the next rank.
struct ProbeSpec {
  Nanos every = 10ms;
  std::uint8_t service_level = 0;

  bool operator==(const ProbeSpec&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("every_ns", self.every), stored("service_level", self.service_level));
  }
};

using WorkloadSpec = std::variant<CollectiveSpec, ShuffleSpec, ProbeSpec>;

// The kinds of workload as users see them. Each name is a scenario's [[table]] and a stored plan's
// "kind". A job is a CollectiveSpec with `job` set, and an ingest is a ShuffleSpec with `ingest`
// set. A scenario's tables are read in this order, so a shuffle can refer to a collective.
CROSSTALK_NAMED_ENUM(WorkloadKind, collective, job, shuffle, ingest, probe)

std::vector<WorkloadKind> all_workload_kinds();
WorkloadKind workload_kind_of(const WorkloadSpec& spec);
WorkloadSpec default_spec_of(WorkloadKind kind);

}  // namespace crosstalk
