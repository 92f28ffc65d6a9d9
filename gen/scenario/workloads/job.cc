// The keys of a [[job]] table, and the rules between them.

#include <algorithm>

#include "core/model/job_layout.h"
#include "core/model/volumes.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/scenario/workloads/collective_keys.h"
#include "gen/scenario/workloads/listed_operations.h"

namespace crosstalk::scenario {
namespace {

constexpr std::uint32_t kMaxGpus = 1U << 20;
constexpr std::uint32_t kMaxGpusPerHost = 16;
constexpr std::uint64_t kMaxLayerPasses = 100'000;

// The values of the keys, before the rules combine them into a WorkloadPlan.
struct JobInput {
  WorkloadPlan workload = default_workload(WorkloadKind::job);
  CollectiveSpec spec = std::get<CollectiveSpec>(workload.spec);
  Job job;
  Model model;
  Nanos compute{};
  RankList hosts;
  std::vector<std::string> nics;
};

KeyTable placement_keys(JobInput& input, const ParseContext& context) {
  return {
      {"hosts", into_ranks(input.hosts, context.host_list),
       "The hosts, in the order of the ranks. The job takes as many as it needs.", "all hosts"},
      {"nic", into_nics(input.nics),
       R"(The NICs of each host, in the order of its GPUs, written as `"mlx5_[0-7]"` or a list.)",
       "all of them, or the agent's choice for one GPU"},
      {"gpus_per_host", into(input.job.full.gpus_per_host, between(1U, kMaxGpusPerHost)),
       "The GPUs of a host. Each has a NIC of its own."},
      {"scale_down", into(input.job.may_scale_down, parse_boolean),
       "Whether a job that needs more hosts or NICs than there are "
       "[runs on fewer](jobs.md#scaling-down). Otherwise it is refused."},
      {"cross_rail", into(input.spec.cross_rail, named<CrossRail>()),
       "How data reaches a GPU on another rail: through a spine, or through the sending host."},
  };
}

KeyTable model_keys(JobInput& input) {
  Model& model = input.model;
  ParallelLayout& layout = input.job.full;
  const auto parse_dispatch = one_of<bool>({{"bfloat16", false}, {"fp8", true}});
  constexpr const char* kIfNeeded = "required if activations cross the network";
  return {
      {"parameters", into(model.parameters, parse_parameter_count),
       R"(The number of the model's parameters, such as `"70B"`.)", "required"},
      {"compute", into(input.compute, duration_between(kMinPeriod, 1h)),
       "How long a GPU is busy in one step, including its traffic within the host.", "required"},
      {"tp", into(layout.tp, between(1U, 1024U)), "The degree of tensor parallelism."},
      {"pp", into(layout.pp, between(1U, 1024U)), "The number of pipeline stages."},
      {"dp", into(layout.dp, between(1U, kMaxGpus)),
       "The degree of data parallelism. The job has `tp` × `pp` × `dp` GPUs.",
       "as many as the hosts hold"},
      {"ep", into(layout.ep, between(1U, 4096U)),
       "The degree of expert parallelism. It must divide `dp`."},
      {"layers", into(model.layers, between(1U, 4096U)), "The number of transformer layers.",
       "{}; required if activations cross the network"},
      {"hidden", into(model.hidden, between(32U, 1U << 20)), "The hidden size.", kIfNeeded},
      {"sequence", into(model.sequence, between(1U, 1U << 24)), "The tokens in a sequence.",
       kIfNeeded},
      {"micro_batch_size", into(model.micro_batch_size, between(1U, 4096U)),
       "The sequences in a micro-batch."},
      {"micro_batches", into(model.micro_batches, between(1U, 4096U)),
       "The micro-batches that one pipeline runs in a step.", "`pp`"},
      {"sequence_parallel", into(model.sequence_parallel, parse_boolean),
       "Whether a tensor group divides each sequence among its GPUs."},
      {"distributed_optimizer", into(model.distributed_optimizer, parse_boolean),
       "Whether gradients are reduce-scattered and parameters gathered. Otherwise gradients are "
       "all-reduced."},
      {"overlap", into(model.overlap, parse_boolean),
       "Whether gradients and parameters are exchanged while the GPU computes."},
      {"expert_parameters", into(model.expert_parameters, parse_parameter_count),
       "How many of the `parameters` belong to experts.", "all but 4 × `hidden`² × `layers`"},
      {"top_k", into(model.top_k, between(1U, 256U)), "The experts that each token goes to."},
      {"dispatch", into(model.fp8_dispatch, parse_dispatch),
       "The type in which tokens are sent to their experts."},
      {"hosts_per_token", into(model.hosts_per_token, between(1U, 256U)),
       "If set, a token is sent as in DeepEP: once to each of this many hosts, on its own rail."},
      {"expert_skew", into(model.expert_skew, parse_factor),
       "The first rank of each expert group gets this many times as many tokens as any other."},
  };
}

KeyTable listed_step_keys(JobInput& input) {
  return {
      {"operations", with_each_table([&input](Section& section) {
         input.job.operations.push_back(read_listed_operation(section));
       }),
       "The operations of one step, in order. Each is a table with the keys below."},
      {"gpus", into(input.job.full.dp, between(2U, kMaxGpus)), "The number of the job's GPUs.",
       "as many as the hosts hold"},
  };
}

KeyTable general_job_keys(JobInput& input, const ParseContext& context) {
  return concatenate({common_keys(input.workload), load_keys(input.workload),
                      placement_keys(input, context), method_keys(input.spec)});
}

void apply_experts(Section& section, const ParallelLayout& layout, Model& model) {
  for (const char* key :
       {"expert_parameters", "top_k", "dispatch", "hosts_per_token", "expert_skew"}) {
    section.allow_only_if(key, layout.ep > 1,
                          "this is for expert parallelism; add a line such as ep = 8");
  }
  if (layout.ep <= 1) {
    return;
  }
  if (layout.dp % layout.ep != 0) {
    section.report("ep", fmt::format("an expert group is part of a data group, so `ep` must divide "
                                     "`dp`, which is {}",
                                     layout.dp));
  }
  const std::uint64_t attention = std::uint64_t{4} * model.hidden * model.hidden * model.layers;
  section.set_default("expert_parameters", model.expert_parameters,
                      model.parameters - std::min(attention, model.parameters));
  section.allow_only_if("expert_parameters", model.expert_parameters <= model.parameters,
                        "it is a part of `parameters`; write no more than that");
  const std::uint32_t hosts = std::max(layout.ep * layout.tp / layout.gpus_per_host, 1U);
  section.allow_only_if(
      "hosts_per_token", model.hosts_per_token <= std::min(hosts, model.top_k),
      fmt::format("a token has {} on the {} of an expert group; write no more than either",
                  count_of(model.top_k, "expert"), count_of(hosts, "host")));
}

// Returns whether the model is complete.
bool apply_model(Section& section, JobInput& input) {
  const ParallelLayout& layout = input.job.full;
  Model& model = input.model;
  section.allow_only_if("gpus", false, "a model's GPUs are `tp` × `pp` × `dp`; remove this key");
  std::vector<std::pair<const char*, const char*>> required{{"parameters", R"("70B")"},
                                                            {"compute", R"("2s")"}};
  if (layout.pp > 1 || layout.ep > 1 || layout.crosses_hosts({layout.tp})) {
    required.insert(required.end(), {{"layers", "80"}, {"hidden", "8192"}, {"sequence", "8192"}});
  }
  bool is_complete = true;
  for (const auto& [key, example] : required) {
    section.require(key, example);
    is_complete &= section.was_read(key);
  }
  section.set_default("micro_batches", model.micro_batches, layout.pp);
  apply_experts(section, layout, model);
  input.job.model = model;
  return is_complete;
}

void require_model_within_limits(const ParallelLayout& layout, const Model& model) {
  if (layout.gpus() > kMaxGpus) {
    fail("`tp` × `pp` × `dp` is {} GPUs, and the limit is {}", layout.gpus(), kMaxGpus);
  }
  if (model.layers < layout.pp) {
    fail("{} cannot be divided among {} stages; lower `pp`", count_of(model.layers, "layer"),
         layout.pp);
  }
  if (std::uint64_t{model.layers} * model.micro_batches > kMaxLayerPasses) {
    fail("`layers` × `micro_batches` is above the limit of {}; lower `micro_batches`",
         kMaxLayerPasses);
  }
  const double activations = 2.0 * model.micro_batch_size * model.sequence * model.hidden;
  if (activations * (layout.ep > 1 ? model.top_k : 1) > static_cast<double>(kMaxCollectiveSize)) {
    fail(
        "one micro-batch would send over {} at once; check `hidden`, `sequence` and "
        "`micro_batch_size`",
        format_size(kMaxCollectiveSize));
  }
}

void apply_listed_step(Section& section, JobInput& input) {
  for (const Key& key : model_keys(input)) {
    section.allow_only_if(key.name, false,
                          "this describes a model, and `operations` already gives the step; remove "
                          "one of the two");
  }
  input.compute = compute_time_of(input.job.operations);
}

// If the hosts' NICs are still unknown, a copy is placed, so that errors show before any host is
// contacted.
void place_on_hosts(const ParseContext& context, const std::vector<std::string>& nics,
                    WorkloadPlan& workload) {
  const std::vector<Host>& hosts = context.host_list.hosts;
  auto& spec = std::get<CollectiveSpec>(workload.spec);
  workload.every_nic =
      (nics.empty() ? workload.job()->full.gpus_per_host > 1 : nics.front() == "all") &&
      std::ranges::count(workload.ranks, "", &Rank::nic) > 0;
  if (!workload.every_nic) {
    place_job(hosts, workload, std::vector(nics.empty() ? 0 : hosts.size(), nics));
    return;
  }
  WorkloadPlan assumed = workload;
  place_job_on_assumed_nics(hosts, assumed);
  spec = *assumed.collective();
}

WorkloadPlan read_job(Section& section, const ParseContext& context) {
  const std::size_t earlier_problems = section.problems().count();
  JobInput input{.hosts = all_ranks(context.host_list)};
  read_keys(section, concatenate({general_job_keys(input, context), model_keys(input),
                                  listed_step_keys(input), rdma_keys(input.spec)}));
  bool is_complete = true;
  if (section.has("operations")) {
    apply_listed_step(section, input);
  } else {
    is_complete = apply_model(section, input);
  }
  WorkloadPlan& workload = input.workload;
  input.spec.step = TrainingStep{input.compute};
  input.spec.job = input.job;
  workload.spec = input.spec;
  workload.ranks = make_ring(section, "job", input.hosts, input.spec.transport);
  apply_rdma_keys(section, workload);
  section.allow_only_if("balance", input.spec.balance != Balance::ethereal,
                        R"(Ethereal needs flows of equal size, which a job lacks; write "spray")");
  if (is_complete && !workload.ranks.empty() && section.problems().count() == earlier_problems) {
    section.problems().attempt(section.place_of(""), workload.name, [&] {
      if (input.job.model) {
        require_model_within_limits(input.job.full, *input.job.model);
      }
      place_on_hosts(context, input.nics, workload);
    });
  }
  return workload;
}

std::string job_reference() {
  JobInput input;
  return fmt::format(
      R"(Runs the steps of a [training job](jobs.md), with one NIC for each GPU. It also takes a collective's keys for RDMA.

{}
These keys build the step from a model.

{}
These keys give the step as a list instead.

{}
{})",
      markdown_table(general_job_keys(input, {})), markdown_table(model_keys(input)),
      markdown_table(listed_step_keys(input)), listed_operation_reference());
}

}  // namespace

WorkloadSyntax job_syntax() { return {read_job, job_reference}; }

}  // namespace crosstalk::scenario
