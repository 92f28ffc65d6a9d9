#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/plan/dscp.h"
#include "core/util/clock.h"
#include "core/util/enum_names.h"
#include "core/util/units.h"

// What each kind of workload sends, and when.

namespace crosstalk {

// What carries a rank's load.
CROSSTALK_NAMED_ENUM(TransportKind, rdma, kernel, dpdk)

CROSSTALK_NAMED_ENUM(Datatype, float32, float16, bfloat16, int32)

constexpr Bytes element_bytes(Datatype type) {
  return type == Datatype::float16 || type == Datatype::bfloat16 ? 2 : 4;
}

// The names are those of nccl-tests.
CROSSTALK_NAMED_ENUM(Op, all_reduce, all_gather, reduce_scatter, alltoall, broadcast, sendrecv)

CROSSTALK_NAMED_ENUM(Sharding, data_parallel, fsdp)

// The order of a collective's ranks. On rails, each has a ring of its own.
CROSSTALK_NAMED_ENUM(Placement, listed, leaf, rail, random)

// How a collective's flows are spread over the spines.
CROSSTALK_NAMED_ENUM(Balance, ecmp, spray, ethereal)

// The way to a rank on another rail.
CROSSTALK_NAMED_ENUM(CrossRail, spine, host)

// The names are those of Linux.
CROSSTALK_NAMED_ENUM(Congestion, cubic, dctcp)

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

// An iteration that computes, and exchanges the collective's size in equal buckets.
struct TrainingStep {
  Nanos compute{};
  std::uint32_t buckets = 1;
  Sharding sharding = Sharding::data_parallel;  // FSDP sets its own ops.
  bool overlap = false;
};

struct CollectiveSpec {
  Bytes size = 0;  // As nccl-tests prints it.
  Datatype datatype = Datatype::float32;
  TransportKind transport = TransportKind::rdma;
  std::uint32_t channels = 2;
  bool always_reduce = false;
  VerbsSettings verbs;
  Op op = Op::all_reduce;
  std::string algorithm = "ring";  // A name from core/algorithms/algorithms.cc.
  std::uint32_t root = 0;          // Of a broadcast.
  std::optional<TrainingStep> step;
  // The warm-up and the measured time last until each has had this many iterations.
  std::uint32_t min_warmups = 0;
  std::uint32_t min_iterations = 1;
  Placement placement = Placement::listed;
  Balance balance = Balance::ecmp;
  CrossRail cross_rail = CrossRail::spine;

  bool is_fsdp() const { return step && step->sharding == Sharding::fsdp; }
  // Of one exchange.
  Bytes bucket() const { return step ? size / step->buckets : size; }
};

// A steady rate, and a higher one at the start of each stage. Bursts come as often as that needs.
struct PeakProfile {
  BitRate steady;  // This and the next: of each sender.
  BitRate peak;
  Nanos peak_duration{};
};

// Bursts that come later than they would have.
struct Stragglers {
  double share = 0;
  Nanos delay{};
};

// One receiver gets `factor` times as much from each sender as any other does.
struct Skew {
  double factor = 1;
  std::uint32_t hot_rank = 0;
};

// Beside a training job, a burst is due in each of its steps.
struct Aim {
  std::uint32_t workload = 0;
  bool at_compute = false;  // Or else at the first exchange.
};

// A burst is one batch, of which trainers use one in each period. One is read when another is used.
struct Ingest {
  std::uint32_t gpus = 0;
  double samples_per_second = 0;  // Of each GPU.
  Bytes sample_size = 0;
};

struct ShuffleSpec {
  Bytes burst = 0;
  std::optional<Nanos> every;  // Unset: back to back.
  std::uint32_t connections = 4;
  std::uint32_t in_flight = 2;
  std::optional<BitRate> rate;           // The most payload that each sender may send.
  std::optional<Congestion> congestion;  // Unset: CUBIC over DPDK, and the kernel's own default.
  bool ecn = false;
  // Each sender's mean rate, as a share of its link. It sets `burst`, or without `every` it sets
  // `rate`; see core/model/shuffle_size.h.
  std::optional<double> load;
  bool burst_follows_rate = false;  // The scenario gave a steady rate or load, and no size.

  std::string preset;
  bool pull = false;                     // Receivers ask for each block.
  std::optional<Bytes> block;            // Unset: a connection's part of a burst is one block.
  std::optional<Bytes> bytes_in_flight;  // Of each sender; or, if they pull, each receiver.
  std::optional<Bytes> staging;          // What `rate` may hold back. More goes at once.

  std::optional<Skew> skew;
  bool incast = false;  // Each burst goes whole to one receiver, the same for all senders.

  bool random_arrivals = false;             // `every` is the mean gap.
  std::optional<PeakProfile> peak_profile;  // `every` is a stage.
  std::optional<Stragglers> stragglers;
  std::optional<Aim> aim;
  std::optional<Ingest> ingest;
};

struct ProbeSpec {
  Nanos every = 10ms;
  std::uint8_t service_level = 0;
};

}  // namespace crosstalk
