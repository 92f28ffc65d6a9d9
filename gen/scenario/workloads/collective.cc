// The keys of a [[collective]] table, and the rules between them.

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <string>
#include <vector>

#include "core/algorithms/algorithms.h"
#include "core/algorithms/shape.h"
#include "core/model/collective_tuning.h"
#include "core/model/ring_order.h"
#include "core/model/volumes.h"
#include "core/util/error.h"
#include "core/util/random.h"
#include "core/util/text.h"
#include "gen/scenario/workloads/collective_keys.h"
#include "gen/scenario/workloads/matrix.h"

namespace crosstalk::scenario {
namespace {

constexpr Bytes kMaxBuckets = 1'000'000;

// The values of the keys, before the rules combine them into a WorkloadPlan.
struct CollectiveInput {
  WorkloadPlan workload = default_workload(WorkloadKind::collective);
  CollectiveSpec spec;
  TrainingStep step;
  RankList hosts;
  std::vector<std::string> nics;
  Bytes parameters = 0;
  Bytes bucket = 25 * kMiB;             // The default of PyTorch's bucket_cap_mb.
  Bytes max_size = kMaxCollectiveSize;  // The limit for the key `size`.
};

Nanos parse_compute(const std::string& text, const Timing& timing) {
  const Nanos compute = parse_period(text, timing, "; remove `compute` to run without computing");
  if (kStepsInDeadline * compute > timing.deadline) {
    fail(R"(the last steps of a phase would miss the deadline; )"
         R"(set plan.deadline = "{:.0f}s" or more)",
         std::ceil(2 * kStepsInDeadline * to_seconds(compute)));
  }
  return compute;
}

KeyTable operation_keys(CollectiveInput& input, const ParseContext& context) {
  CollectiveSpec& spec = input.spec;
  const auto parse_total_size = [&input](const std::string& text) {
    return parse_size_up_to(text, input.max_size);
  };
  // check_root() compares it with the size of the ring, which depends on several keys.
  const auto parse_rank = [](const std::string& text) {
    return between(0U, std::numeric_limits<std::uint32_t>::max())(text);
  };
  return {
      {"op", into(spec.op, named<Op>()), "The operation; see [Workloads](workloads.md)."},
      {"root", into(spec.root, parse_rank), "The rank that a broadcast starts from."},
      {"datatype", into(spec.datatype, named<Datatype>()), "The type of the elements.",
       R"({}, or `"bfloat16"` with `parameters`)"},
      {"size", into(spec.size, parse_total_size),
       "The size as nccl-tests prints it. It must be a whole number of elements, up to 256 GiB, or "
       "16 TiB for a training step. It needs no buffer of that size.",
       "required, unless `parameters` or `matrix` is given"},
      {"skew", into(spec.skew, parse_factor),
       "In an `alltoall`, the first rank gets this many times as much from each sender as any "
       "other "
       "rank does."},
      {"matrix", into_matrix(spec.matrix),
       "The bytes of an uneven `alltoall`, with a row for each sender and a column for each "
       "receiver, for up to 512 ranks. Give a list of lists, or the path of a file with one row on "
       "each line, as nccl-tests' `alltoallv` reads it. The largest sum of a row replaces `size`."},
      {"hosts", into_ranks(input.hosts, context.host_list),
       "The ranks, in the order of the ring. There must be at least two.", "all hosts"},
      {"nic", into_nics(input.nics),
       "The interface or RDMA device of every rank for which the host list names none. Several "
       "NICs, "
       R"(written as `"mlx5_[0-7]"`, a list or `"all"`, give each host a rank on each of them.)",
       R"(the agent's choice; `"all"` if `placement` is not `"listed"` or )"
       R"(`cross_rail` is `"host"`)"},
      {"placement", into(spec.placement, named<Placement>()),
       "How the ranks are ordered into rings; see [Paths](paths.md)."},
      {"cross_rail", into(spec.cross_rail, named<CrossRail>()),
       "How data reaches a rank on another rail: through a spine, or through the sending host. "
       "A ring that [rotates](paths.md#a-ring-through-every-nic) always stays on its rails.",
       R"({}, or `"host"` with `placement = "rail"`)"},
      {"channels", into(spec.channels, between(1U, collectives::kMaxChannels)),
       "The number of parallel rings. As in NCCL, each needs 32 KiB of the size. The tree needs an "
       "even number. An iteration ends when all threads have finished their channels.",
       "{}, or `1` for `alltoall`, rounded up to a multiple of `threads`; that many for each NIC "
       "if the ring [rotates](paths.md#a-ring-through-every-nic); twice as many in a ring on links "
       "faster than 400G; and at least [NCCL's "
       "number](workloads.md#nccls-algorithms-and-protocols) for `alltoall`, `sendrecv`, "
       "`\"auto\"` and the LL protocols"},
      {"reduce", into(spec.always_reduce, one_of<bool>({{"verify", false}, {"always", true}})),
       R"(With `"verify"`, timed iterations skip the sum, and each phase adds one untimed )"
       R"(iteration that checks it. With `"always"`, every iteration sums and checks, so its )"
       "time includes that CPU work, and reading an input buffer of up to 64 MiB."},
  };
}

KeyTable training_step_keys(CollectiveInput& input, const ParseContext& context) {
  const auto parse_time = [&context](const std::string& text) {
    return parse_compute(text, context.timing);
  };
  const auto parse_bucket = [](const std::string& text) {
    return parse_size_up_to(text, kMaxCollectiveSize);
  };
  return {
      {"compute", into(input.step.compute, parse_time),
       "The time of the forward and backward passes, up to a third of `plan.deadline`.", "none"},
      {"parameters", into(input.parameters, parse_parameter_count),
       R"(The number of model parameters, such as `"7B"` or `"350M"`. It replaces `size`.)",
       "none"},
      {"sharding", into(input.step.sharding, named<Sharding>()),
       "How the model is distributed over the ranks."},
      {"bucket", into(input.bucket, parse_bucket), "The maximum size of one exchange.",
       "{} (25 MiB), as in PyTorch"},
      {"overlap", into(input.step.overlap, parse_boolean),
       "Whether buckets are exchanged while the passes are still computing."},
  };
}

KeyTable general_keys(CollectiveInput& input, const ParseContext& context) {
  return concatenate({common_keys(input.workload), load_keys(input.workload),
                      operation_keys(input, context), method_keys(input.spec)});
}

void check_operation(Section& section, const CollectiveSpec& spec) {
  section.attempt("algorithm", [&] { require_algorithm_runs_op(spec); });
  section.attempt("protocol", [&] { require_protocol_runs_op(spec); });
  for (const char* key : {"skew", "matrix"}) {
    section.allow_only_if(
        key, spec.op == Op::alltoall,
        R"(only an all-to-all can be uneven; remove this key, or set op = "alltoall")");
  }
  for (const char* key : {"size", "parameters", "skew", "bucket", "sharding"}) {
    section.allow_only_if(key, !section.has("matrix"),
                          "`matrix` already gives every size; remove one of the two");
  }
  section.allow_only_if("root", spec.op == Op::broadcast,
                        R"(only a broadcast has a root; remove this key, or set op = "broadcast")");
}

// If a rank is wanted on every NIC, that has to wait until the agents have listed their NICs.
void place_on_nics(Section& section, const ParseContext& context,
                   const std::vector<std::string>& nics, WorkloadPlan& workload) {
  const CollectiveSpec& spec = *workload.collective();
  const bool defaults_to_all =
      spec.placement != Placement::listed || spec.cross_rail == CrossRail::host;
  workload.every_nic = (nics.empty() ? defaults_to_all : nics.front() == "all") &&
                       std::ranges::count(workload.ranks, "", &Rank::nic) > 0;
  if (!workload.every_nic) {
    const std::vector<Host>& hosts = context.host_list.hosts;
    section.attempt("placement", [&] {
      assign_nics(hosts, workload, std::vector(nics.empty() ? 0 : hosts.size(), nics),
                  derive_seed(context.seed, context.earlier_workloads.size()));
    });
  }
}

void check_root(Section& section, std::uint32_t root, std::uint32_t ring_size) {
  if (const std::uint32_t last = std::max(ring_size, 2U) - 1; root > last) {
    section.report("root",
                   fmt::format("the ring has no rank {}; write a rank from 0 to {}", root, last));
  }
}

// Returns the size from `size` or `parameters`, or zero if that is invalid.
Bytes checked_size(Section& section, const CollectiveSpec& spec, Bytes parameters) {
  const Bytes element = element_bytes(spec.datatype);
  if (section.has("matrix")) {
    Bytes size = 0;
    section.attempt("matrix", [&] { size = size_of_matrix(spec.matrix, spec.datatype); });
    return size;
  }
  if (section.has("parameters")) {
    section.allow_only_if("size", false, "give either `size` or `parameters`");
    if (parameters <= kMaxModelSize / element) {
      return parameters * element;
    }
    section.report("parameters",
                   fmt::format("the gradients would exceed the limit of {}; write fewer parameters",
                               format_size(kMaxModelSize)));
    return 0;
  }
  section.require("size", R"("32MiB")");
  if (spec.size % element != 0) {
    section.report("size",
                   fmt::format("{} bytes is not a whole number of {} elements; write {}", spec.size,
                               name_of(spec.datatype), round_up(spec.size, element)));
    return 0;
  }
  return spec.size;
}

void apply_training_step(Section& section, TrainingStep step, Bytes bucket, CollectiveSpec& spec) {
  for (const char* key : {"parameters", "sharding", "bucket", "overlap"}) {
    section.allow_only_if(key, section.has("compute"),
                          R"(this is for a training step; add a line such as compute = "200ms")");
  }
  if (!section.has("compute")) {
    return;
  }
  for (const char* key : {"op", "algorithm"}) {
    section.allow_only_if(key, step.sharding != Sharding::fsdp,
                          "FSDP gathers and scatters over rings; remove this key");
  }
  const Bytes buckets = spec.matrix.empty() ? std::max<Bytes>(divide_up(spec.size, bucket), 1) : 1;
  if (buckets > kMaxBuckets) {
    section.report(
        "bucket",
        fmt::format("a step would have over {} buckets; write a larger `bucket`", kMaxBuckets));
    return;
  }
  step.buckets = static_cast<std::uint32_t>(buckets);
  spec.step = step;
}

void apply_channels(Section& section, CollectiveSpec& spec, std::uint32_t threads) {
  section.set_default("channels", spec.channels,
                      std::lcm(round_up(default_channels(spec.op), threads),
                               collectives::algorithm_of(spec).channel_groups));
  section.attempt("channels", [&] { require_channels_fit_algorithm(spec); });
  if (const std::uint32_t used = collectives::channel_count({2, spec.bucket(), spec.channels});
      spec.size > 0 && used < threads) {
    section.report("threads", fmt::format("each thread needs a channel, but this collective uses "
                                          "only {}; write {}, or raise `{}`",
                                          count_of(used, "channel"), used,
                                          used < spec.channels ? "size" : "channels"));
  }
}

WorkloadPlan read_collective(Section& section, const ParseContext& context) {
  CollectiveInput input{.hosts = all_ranks(context.host_list),
                        .max_size = section.has("compute") ? kMaxModelSize : kMaxCollectiveSize};
  read_keys(section, concatenate({general_keys(input, context), training_step_keys(input, context),
                                  rdma_keys(input.spec)}));

  WorkloadPlan& workload = input.workload;
  auto& spec = workload.spec.emplace<CollectiveSpec>(input.spec);
  if (spec.placement == Placement::rail) {
    section.set_default("cross_rail", spec.cross_rail, CrossRail::host);
  }
  if (section.has("parameters")) {
    section.set_default("datatype", spec.datatype, Datatype::bfloat16);
  }
  section.set_default("protocol", spec.chooses_protocol, spec.chooses_algorithm);

  workload.ranks = make_ring(section, "ring", input.hosts, spec.transport);
  check_operation(section, spec);
  place_on_nics(section, context, input.nics, workload);
  check_root(section, spec.root, workload.ring_size());
  spec.size = checked_size(section, spec, input.parameters);
  apply_training_step(section, input.step, input.bucket, spec);
  section.attempt(section.has("matrix") ? "matrix" : "size",
                  [&] { round_size_for_ranks(workload); });
  apply_channels(section, spec, workload.threads);
  spec.channels_per_nic = spec.channels_follow_rate = !section.has("channels");
  if (!workload.every_nic) {
    scale_channels_to_nics(workload);
  }
  apply_rdma_keys(section, workload);
  choose_algorithm(workload);
  return workload;
}

std::string collective_reference() {
  CollectiveInput input;
  return fmt::format(R"(Runs a collective operation in a loop, as NCCL would.

{}
With `compute`, each iteration is a [training step](workloads.md). The other keys here require it.

{}
These keys apply only to RDMA, and have NCCL's defaults.

{})",
                     markdown_table(general_keys(input, {})),
                     markdown_table(training_step_keys(input, {})),
                     markdown_table(rdma_keys(input.spec)));
}

}  // namespace

WorkloadSyntax collective_syntax() { return {read_collective, collective_reference}; }

void require_algorithm_runs_op(const CollectiveSpec& spec) {
  const collectives::Algorithm& algorithm = collectives::algorithm_of(spec);
  if (!algorithm.runs(spec.op)) {
    fail("the {} algorithm cannot run {}; use the ring algorithm, or the operation {}",
         algorithm.name, name_of(spec.op), name_of(algorithm.ops.front()));
  }
}

void require_protocol_runs_op(const CollectiveSpec& spec) {
  if (is_pairwise(spec.op) && spec.protocol == Protocol::ll128) {
    fail("NCCL does not use LL128 for {}; use simple, ll or auto", name_of(spec.op));
  }
}

void require_channels_fit_algorithm(const CollectiveSpec& spec) {
  const collectives::Algorithm& algorithm = collectives::algorithm_of(spec);
  if (spec.channels % algorithm.channel_groups != 0) {
    fail("the {0} algorithm divides its channels into {1} equal groups; use a multiple of {1}",
         algorithm.name, algorithm.channel_groups);
  }
}

}  // namespace crosstalk::scenario
