#include "gen/commands/sweep_flags.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "core/algorithms/shape.h"
#include "core/model/collective_tuning.h"
#include "core/model/ring_order.h"
#include "core/model/volumes.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/commands/nccl_environment.h"
#include "gen/scenario/workloads/collective_keys.h"

namespace crosstalk::scenario {
namespace {

using analysis::SweepPlan;

constexpr std::size_t kMaxRows = 100'000;
constexpr std::uint32_t kMaxIterations = 1'000'000;
// A measurement must be long enough to show whether a CPU core limited the rate.
constexpr Nanos kMinMeasured = 10ms;
constexpr Nanos kMinMeasuredBeside = 500ms;

constexpr auto kSweepFlags = std::to_array<FlagInfo>({
    {"--minbytes", "-b", "SIZE", "Smallest size (default: 32M)"},
    {"--maxbytes", "-e", "SIZE", "Largest size (default: 32M)"},
    {"--stepbytes", "-i", "SIZE", "Increment between sizes (default: 1M)"},
    {"--stepfactor", "-f", "N", "Multiply each size by N, instead of adding --stepbytes"},
    {"--iters", "-n", "N", "Minimum number of timed iterations (default: 20)"},
    {"--warmup_iters", "-w", "N", "Number of untimed warm-up iterations (default: 1)"},
    {"--agg_iters", "-m", "N", "Multiply --iters by N (default: 1)"},
    {"--run_cycles", "-N", "N",
     "Number of times to repeat the whole sweep, or 0 until Ctrl-C (default: 1)"},
    {"--check", "-c", "N", "With 0, print N/A under #wrong unless there are errors (default: 1)"},
    {"--op", "-o", "OP", "Reduction operation. All send the same bytes, so the sum is used"},
    {"--datatype", "-d", "TYPE",
     "float (default), half, bfloat16, int32, int8, uint8, f8e4m3 or f8e5m2"},
    {"--root", "-r", "RANK", "Root rank of a broadcast (default: 0)"},
    {"--average", "-a", "N",
     "Time to report over the ranks: 0 rank 0, 1 mean, 2 minimum, 3 maximum (default: 1)"},
    {"--timeout", "-T", "SECONDS", "Time limit for one measurement (default: from the link speed)"},
    {"--ngpus", "-g", "N", "Number of NICs for each process (default: every NIC of each host)"},
    {"--nthreads", "-t", "N", "Multiply --ngpus by N (default: 1)"},
    {"--processes", "", "N",
     "Number of processes that mpirun or srun would start on each host (default: 1)"},
    {"--per_iter_timing", "-I", "0|1",
     "With 1, also print each size's median and slowest iteration"},
    {"--per_iter_skip", "-K", "N", "Add N to the warm-up iterations (default: 0)"},
    {"--output_file", "-J", "FILE", "Also write the results in nccl-tests' JSON format"},
    {"--collective", "", "OP",
     "all_reduce (default), all_gather, reduce_scatter, alltoall, broadcast or sendrecv"},
    {"--algorithm", "", "NAME",
     "auto (default) for NCCL's choice, ring, or tree (all_reduce only)"},
    {"--protocol", "", "NAME",
     "auto, simple, ll or ll128 (default: auto, or simple if --algorithm names one)"},
    {"--transport", "", "NAME", "rdma (default) or tcp"},
    {"--dscp", "", "DSCP", "DSCP of the traffic; overrides NCCL_IB_TC"},
    {"--channels", "", "N",
     "Number of parallel rings, trees or connections to a peer (default: from the NICs, as in "
     "NCCL)"},
    // The flags from --blocking onwards concern the GPU. They are accepted, and have no effect.
    {"--blocking", "-z"},
    {"--parallel_init", "-p"},
    {"--stream_null", "-y"},
    {"--cudagraph", "-G"},
    {"--report_cputime", "-C"},
    {"--report_timestamps", "-S"},
    {"--local_register", "-R"},
    {"--cta_policy", "-x"},
    {"--device_implementation", "-D"},
    {"--device_cta_count", "-V"},
    {"--memory", "-M"},
    {"--unalign", "-u"},
    {"--host_rma_implementation", "-H"},
    {"--tuning", "-U"},
});

bool adds_load(const WorkloadPlan& workload) {
  return workload.visit([](const CollectiveSpec&) { return true; },
                        [](const ShuffleSpec&) { return true; },
                        [](const ProbeSpec&) { return false; });
}

// Makes the scenario's workloads the background load of a sweep. If the first is a collective and
// there are others, the swept collective replaces it.
Plan plan_beside(Plan plan, std::vector<std::string>& notes) {
  std::erase_if(plan.workloads, [](const WorkloadPlan& each) { return !adds_load(each); });
  if (plan.workloads.empty()) {
    fail("--beside: the scenario has only probes, which add no load; add a [[shuffle]]");
  }
  WorkloadPlan swept{.name = "sweep", .spec = CollectiveSpec{}};
  if (const WorkloadPlan& first = plan.workloads.front();
      first.collective() != nullptr && plan.workloads.size() > 1) {
    notes.push_back(fmt::format(
        "The sweep replaces {}, and uses its hosts, transport, DSCP and queue pairs.", first.name));
    swept.dscp = first.dscp;
    swept.ranks = first.ranks;
    swept.every_nic = first.every_nic;
    swept.spec = CollectiveSpec{.transport = first.collective()->transport,
                                .verbs = first.collective()->verbs};
    plan.workloads.erase(plan.workloads.begin());
  }
  plan.timing.rounds = 1;
  plan.timing.phase = kMinMeasuredBeside;
  for (WorkloadPlan& load : plan.workloads) {
    load.background = true;
    if (auto* shuffle = std::get_if<ShuffleSpec>(&load.spec)) {
      if (shuffle->once_per_phase) {
        fail(
            "--beside: {} bursts only every {}, and each measurement would have to last that long; "
            "shorten its period with --set {}.every=1s",
            load.name, format_duration(shuffle->every.value_or(0ns)), load.name);
      }
      shuffle->aim.reset();
      // A measurement shorter than the period might fall wholly inside a burst, or between two.
      plan.timing.phase = std::max(plan.timing.phase, shuffle->every.value_or(0ns));
    }
  }
  notes.push_back(
      fmt::format("Each measurement lasts at least {}.", format_duration(plan.timing.phase)));
  plan.workloads.insert(plan.workloads.begin(), swept);
  plan.switches.clear();
  plan.checks.clear();
  return plan;
}

Plan plan_alone(const HostList& host_list) {
  return {.name = "sweep",
          .timing = {.rounds = 1, .warmup = 0ns, .phase = kMinMeasured},
          .hosts = host_list.hosts,
          .workloads = {{.name = "sweep", .spec = CollectiveSpec{}}}};
}

// Also accepts the name of an nccl-tests program, such as all_reduce_perf or all_reduce_perf_mpi.
Op parse_collective(const std::string& text) {
  return named<Op>()(text.substr(0, text.find("_perf")));
}

// nccl-tests reads only the first letter of a unit, so that 8GB is 8 GiB.
Bytes parse_nccl_size(std::string text) {
  if (const std::size_t unit = text.find_first_of("KkMmGg");
      unit != std::string::npos &&
      std::ranges::count(std::array{"", "b", "ib"}, lowercase(trim(text.substr(unit + 1)))) > 0) {
    text = text.substr(0, unit) + static_cast<char>(std::toupper(text[unit])) + "iB";
  }
  return parse_size(text) == 0 ? 0 : parse_size_up_to(text, kMaxCollectiveSize);
}

void read_collective_flags(const FlagReader& flags, WorkloadPlan& workload) {
  auto& spec = std::get<CollectiveSpec>(workload.spec);
  flags.read("--collective", spec.op, parse_collective);
  spec.channels = default_channels(spec.op);
  flags.read("--channels", spec.channels, between(1U, collectives::kMaxChannels));
  spec.channels_per_nic = spec.channels_follow_rate = !flags.has("--channels");
  spec.verbs.queue_pairs_follow_bonds = true;
  spec.chooses_algorithm = true;
  flags.read("--algorithm", [&](const std::string& text) {
    const std::optional<std::string> algorithm = algorithm_choices()(text);
    spec.algorithm = algorithm.value_or(spec.algorithm);
    spec.chooses_algorithm = !algorithm;
    require_algorithm_runs_op(spec);
    require_channels_fit_algorithm(spec);
  });
  spec.chooses_protocol = spec.chooses_algorithm;
  flags.read("--protocol", [&](const std::string& text) {
    const std::optional<Protocol> protocol = protocol_choices()(text);
    spec.protocol = protocol.value_or(spec.protocol);
    spec.chooses_protocol = !protocol;
    require_protocol_runs_op(spec);
  });
  flags.read("--datatype", spec.datatype, named<Datatype>(analysis::kNcclTypeNames));
  // With a rank on every NIC, the root is checked once the agents have listed their NICs.
  flags.read("--root", spec.root,
             between(0U, workload.every_nic ? std::numeric_limits<std::uint32_t>::max()
                                            : std::max(workload.rank_count(), 1U) - 1));
  spec.root = spec.op == Op::broadcast ? spec.root : 0;
  if (flags.read("--dscp", workload.dscp, parse_dscp)) {
    spec.verbs.credit_dscp = workload.dscp;
  }
  spec.min_warmups = 1;
  spec.min_iterations = 20;
  flags.read("--warmup_iters", spec.min_warmups, between(0U, kMaxIterations));
  flags.read("--per_iter_skip", [&](const std::string& text) {
    spec.min_warmups += between(0U, kMaxIterations)(text);
  });
  flags.read("--iters", spec.min_iterations, between(1U, kMaxIterations));
  flags.read("--agg_iters", [&](const std::string& text) {
    spec.min_iterations *= between(1U, kMaxIterations / spec.min_iterations)(text);
  });
}

// A NIC stands for a GPU. A host may have fewer NICs than processes, which then share them.
void read_nic_count(const FlagReader& flags, SweepPlan& sweep) {
  constexpr std::uint32_t kMaxCount = 1024;
  std::uint32_t gpus = 1;
  std::uint32_t threads = 1;
  std::uint32_t processes = 1;
  flags.read("--ngpus", gpus, between(1U, kMaxCount));
  flags.read("--nthreads", threads, between(1U, kMaxCount));
  flags.read("--processes", processes, between(1U, kMaxCount));
  sweep.required_nics = gpus * threads;
  WorkloadPlan& workload = sweep.plan.workloads.front();
  if (workload.every_nic && (flags.has("--ngpus") || flags.has("--processes") || threads > 1)) {
    workload.max_nics = sweep.required_nics * processes;
    sweep.notes.push_back(
        fmt::format("Each host uses at most {}. Without -g, -t and --processes, it would use all.",
                    count_of(*workload.max_nics, "NIC")));
  }
}

void read_gpu_flags(const FlagReader& flags, std::vector<std::string>& notes) {
  flags.read("--op", [&](const std::string& text) {
    if (parse_choice(text, {"sum", "prod", "max", "min", "avg", "mulsum", "all"}) > 0) {
      notes.emplace_back("Every reduction sends the same bytes, so only the sum is run.");
    }
  });
  const auto* first = std::ranges::find(kSweepFlags, "--blocking", &FlagInfo::name);
  for (const FlagInfo& flag : std::span{first, kSweepFlags.end()}) {
    if (flags.has(flag.name)) {
      notes.push_back(
          fmt::format("{} ({}) has no effect: there is no GPU, and iterations run back to back.",
                      flag.letter, flag.name));
    }
  }
}

// If a rank is wanted on every NIC, the ranks are placed once the agents have listed their NICs.
// A dry run assumes as many as the flags name.
void place_sweep_on_nics(SweepPlan& sweep, bool is_dry_run) {
  WorkloadPlan& workload = sweep.plan.workloads.front();
  auto& spec = std::get<CollectiveSpec>(workload.spec);
  if (workload.every_nic && !can_rotate(spec) && !sweep.groups) {
    spec.cross_rail = CrossRail::host;  // As NCCL's PXN, which also works on a rail-only fabric.
  }
  std::vector<std::string> assumed;
  while (is_dry_run && workload.every_nic &&
         assumed.size() < workload.max_nics.value_or(sweep.groups.value_or(0))) {
    assumed.push_back(fmt::format("nic{}", assumed.size()));
  }
  if (!workload.every_nic || !assumed.empty()) {
    assign_nics(sweep.plan.hosts, workload,
                std::vector(assumed.empty() ? 0 : sweep.plan.hosts.size(), assumed),
                sweep.plan.seed);
    scale_channels_to_nics(workload);
    sweep.fit_to_ranks();
  }
}

void read_sizes(const FlagReader& flags, SweepPlan& sweep) {
  std::uint32_t cycles = 1;
  flags.read("--minbytes", sweep.min_size, parse_nccl_size);
  flags.read("--maxbytes", sweep.max_size, parse_nccl_size);
  flags.read("--stepbytes", sweep.step_bytes, parse_nccl_size);
  flags.read("--stepfactor", sweep.step_factor, between(1U, 1024U));
  flags.read("--run_cycles", cycles, between(0U, 10'000U));
  sweep.repeats_forever = cycles == 0;
  if (sweep.min_size > sweep.max_size) {
    flags.report("--minbytes",
                 fmt::format("{} is more than --maxbytes, which is {}; give both",
                             format_size(sweep.min_size), format_size(sweep.max_size)));
  }
  const Bytes unit =
      size_unit(sweep.spec(), sweep.groups ? 1 : std::max(sweep.workload().rank_count(), 1U));
  for (cycles = std::max(cycles, 1U); cycles > 0; --cycles) {
    for (Bytes next = sweep.min_size; next <= sweep.max_size && sweep.sizes.size() <= kMaxRows;
         next = sweep.step_factor > 1 ? std::max<Bytes>(next * sweep.step_factor, 1)
                                      : next + sweep.step_bytes) {
      sweep.sizes.push_back(next - next % unit);
    }
  }
  if (sweep.sizes.size() > kMaxRows) {
    flags.report(
        "--stepbytes",
        fmt::format(
            "this step gives more than {} rows; use a larger step, or -f 2 to double each size",
            kMaxRows));
  }
}

}  // namespace

std::span<const FlagInfo> sweep_flags() { return kSweepFlags; }

SweepPlan resolve_sweep(const SweepInput& input) {
  SweepPlan sweep;
  sweep.plan = input.beside ? plan_beside(*input.beside, sweep.notes) : plan_alone(input.host_list);
  WorkloadPlan& workload = sweep.plan.workloads.front();
  auto& spec = std::get<CollectiveSpec>(workload.spec);
  Problems problems;
  const FlagReader flags(input.flags, problems);
  flags.read("--transport", spec.transport, parse_transport);
  if (workload.ranks.empty()) {
    workload.ranks = input.host_list.ranks;
    workload.every_nic = std::ranges::count(workload.ranks, "", &Rank::nic) > 0;
  }
  if (workload.ranks.size() < 2) {
    flags.report("--hosts", "a collective needs at least 2 ranks; list more hosts");
  }
  read_collective_flags(flags, workload);
  read_nic_count(flags, sweep);
  follow_nccl_environment(input.environment, flags, problems, sweep);
  for (Rank& rank : workload.ranks) {
    rank.transport_kind = spec.transport;
  }
  flags.read("--per_iter_timing", sweep.shows_iterations,
             one_of<bool>({{"0", false}, {"1", true}}));
  read_gpu_flags(flags, sweep.notes);
  read_sizes(flags, sweep);
  flags.read("--average", sweep.average, between(0U, 3U));
  flags.read("--check", [&](const std::string& text) {
    sweep.shows_wrong = parse_between(text, 0, kMaxIterations) > 0;
  });
  flags.read("--timeout", [&](const std::string& text) {
    const std::chrono::seconds limit{parse_between(text, 0, 7 * 24 * 3600)};
    sweep.timeout = limit > 0s ? std::optional(limit) : std::nullopt;
  });
  problems.throw_if_any();
  place_sweep_on_nics(sweep, input.is_dry_run);
  spec.size = sweep.sizes.back();  // The largest size needs the most memory.
  choose_algorithm(workload);
  return sweep;
}

}  // namespace crosstalk::scenario
