#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/plan/operation.h"
#include "core/plan/stored_fields.h"

// A training job, whose step is built from a model and its parallelism, or from a list of
// operations. core/algorithms/job_step.h builds the step, and core/model/job_layout.h places the
// job on the testbed.

namespace crosstalk {

// The kinds of parallelism that cause traffic.
CROSSTALK_NAMED_ENUM(TrafficKind, data, pipeline, expert, tensor)

// Divides a workload's ranks into groups of `size`, whose members are `stride` apart.
struct RankGroups {
  std::uint32_t size = 0;
  std::uint32_t stride = 1;

  std::uint32_t span() const { return size * stride; }
  std::uint32_t position_of(std::uint32_t rank) const { return rank / stride % size; }
  // The rank at `position` in the group of `rank`.
  std::uint32_t member(std::uint32_t rank, std::uint32_t position) const {
    return rank + (position - position_of(rank)) * stride;
  }

  auto operator<=>(const RankGroups&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("ranks", self.size), stored("stride", self.stride));
  }
};

// As in Megatron, the ranks count through `tp` first, then `dp`, and then `pp`. An expert group is
// `ep` consecutive members of a data group.
struct ParallelLayout {
  std::uint32_t tp = 1;
  std::uint32_t pp = 1;
  std::uint32_t dp = 0;  // Zero until the job is placed, if it is to fill the testbed.
  std::uint32_t ep = 1;
  std::uint32_t gpus_per_host = 8;

  std::uint64_t gpus() const { return std::uint64_t{tp} * pp * dp; }
  bool crosses_hosts(RankGroups groups) const {
    return groups.size > 1 && gpus_per_host % groups.span() != 0;
  }

  bool operator==(const ParallelLayout&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("tp", self.tp), stored("pp", self.pp), stored("dp", self.dp),
          stored("ep", self.ep), stored("gpus_per_host", self.gpus_per_host));
  }
};

struct Model {
  std::uint64_t parameters = 0;
  std::uint64_t expert_parameters = 0;  // The part of `parameters` that `ep` divides.
  std::uint32_t layers = 32;
  std::uint32_t hidden = 0;
  std::uint32_t sequence = 0;
  std::uint32_t micro_batch_size = 1;
  std::uint32_t micro_batches = 1;
  bool sequence_parallel = true;
  bool distributed_optimizer = true;
  bool overlap = true;
  std::uint32_t top_k = 2;
  bool fp8_dispatch = false;
  std::optional<std::uint32_t> hosts_per_token;  // If set, tokens travel as in DeepEP.
  double expert_skew = 1;

  bool operator==(const Model&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("parameters", self.parameters),
          stored("expert_parameters", self.expert_parameters), stored("layers", self.layers),
          stored("hidden", self.hidden), stored("sequence", self.sequence),
          stored("micro_batch_size", self.micro_batch_size),
          stored("micro_batches", self.micro_batches),
          stored("sequence_parallel", self.sequence_parallel),
          stored("distributed_optimizer", self.distributed_optimizer),
          stored("overlap", self.overlap), stored("top_k", self.top_k),
          stored("fp8_dispatch", self.fp8_dispatch),
          stored("hosts_per_token", self.hosts_per_token), stored("expert_skew", self.expert_skew));
  }
};

inline constexpr std::uint32_t kMaxListedOperations = 1000;
inline constexpr std::uint32_t kMaxCallsInStep = 100'000;

// One entry of a listed step: a time of compute, and then an operation. Either may be missing.
struct ListedOperation {
  Nanos compute{};
  std::optional<Op> op;
  Bytes size = 0;
  std::uint32_t repeat = 1;
  RankGroups groups;     // A size of zero means as many ranks as the stride allows.
  bool overlap = false;  // The compute that follows does not wait for the operation.
  TrafficKind traffic = TrafficKind::data;
  std::optional<std::string> algorithm;
  std::optional<Protocol> protocol;

  bool operator==(const ListedOperation&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("compute_ns", self.compute), stored("op", self.op),
          stored("size_bytes", self.size), stored("repeat", self.repeat), flattened(self.groups),
          stored("overlap", self.overlap), stored("traffic", self.traffic),
          stored("algorithm", self.algorithm), stored("protocol", self.protocol));
  }
};

struct Job {
  ParallelLayout full;    // The real job's layout, which determines every size.
  ParallelLayout layout;  // The layout that runs, which determines the groups.
  bool may_scale_down = false;
  std::optional<Model> model;
  std::vector<ListedOperation> operations;  // Used if there is no model.

  bool is_scaled_down() const { return layout != full; }

  bool operator==(const Job&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("full", self.full), stored("layout", self.layout),
          stored("scale_down", self.may_scale_down), stored("model", self.model),
          stored("operations", self.operations));
  }
};

}  // namespace crosstalk
