#include "analysis/store/store_checks.h"

#include <algorithm>

#include "core/model/shuffle_size.h"
#include "core/model/volumes.h"
#include "core/util/error.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

// These limits exceed anything that a scenario or a soak test can request, but cannot overflow.
constexpr std::int64_t kMaxStoredCount = 1'000'000;
constexpr std::int64_t kMaxStoredRails = 1024;
constexpr Nanos kMaxStoredTime = 10 * 365 * 24h;

// Checks the values of one part of a run, and names that part in its errors.
class Validator {
 public:
  explicit Validator(std::string part) : part_(std::move(part)) {}

  void require(bool condition, std::string_view problem) const {
    if (!condition) {
      fail_damaged(fmt::format("{} {}", part_, problem));
    }
  }

  template <typename Number>
  void range(std::string_view name, Number value, std::type_identity_t<Number> min,
             std::type_identity_t<Number> max) const {
    if (value < min || value > max) {
      fail_damaged(
          fmt::format("{} has {} = {}, which must be from {} to {}", part_, name, value, min, max));
    }
  }

  void time(std::string_view name, Nanos value, Nanos min = -kMaxStoredTime) const {
    range(name, value.count(), min.count(), kMaxStoredTime.count());
  }

  void rate(std::string_view name, std::optional<BitRate> value) const {
    if (value && value->per_second <= 0) {
      fail_damaged(
          fmt::format("{} has {} = {}, which must be above 0", part_, name, value->per_second));
    }
  }

  void index(std::string_view name, std::optional<std::uint32_t> value, std::size_t count) const {
    if (value && *value >= count) {
      fail_damaged(fmt::format("{} refers to {} {}, which does not exist", part_, name, *value));
    }
  }

 private:
  std::string part_;
};

void validate_job(const Validator& check, const Job& job, const WorkloadPlan& workload) {
  for (const ParallelLayout& layout : {job.full, job.layout}) {
    for (const std::uint32_t degree :
         {layout.tp, layout.pp, layout.dp, layout.ep, layout.gpus_per_host}) {
      check.range("a degree of parallelism", degree, 1, 1 << 20);
    }
    check.require(layout.dp % layout.ep == 0 && layout.gpus() % layout.gpus_per_host == 0,
                  "has a layout that cannot be divided");
  }
  check.require(job.layout.gpus() == workload.rank_count() && job.layout.pp <= job.full.pp &&
                    job.layout.gpus() > job.layout.gpus_per_host && workload.step() != nullptr,
                "has other ranks than its layout");
  if (const auto& model = job.model) {
    check.range("layers", model->layers, job.full.pp, 4096);
    check.range("micro_batches", model->micro_batches, 1, 4096);
    check.range("parameters", model->parameters, model->expert_parameters, kMaxBurstSize * kKiB);
    check.require(model->expert_skew >= 1, "has a skew below 1");
  }
  for (const ListedOperation& operation : job.operations) {
    const auto [size, stride] = operation.groups;
    check.range("repeat", operation.repeat, 1, kMaxCallsInStep);
    check.require(stride > 0 && job.full.dp % (std::uint64_t{std::max(size, 1U)} * stride) == 0,
                  "has groups that do not divide its ranks");
  }
}

void validate_spec(const Validator& check, const CollectiveSpec& spec, const WorkloadPlan& workload,
                   const Plan& /*plan*/) {
  check.range("size_bytes", spec.size, 0, kMaxBurstSize * kKiB);
  check.range("channels", spec.channels, 1, kMaxStoredCount);
  check.range("queue_pairs", spec.verbs.queue_pairs, 1, kMaxStoredCount);
  check.index("root", spec.root, workload.ring_size());
  check.require(!spec.rotates || (can_rotate(spec) && workload.rank_count() % workload.rails == 0),
                "rotates, but is not a ring with a rank on every rail of each host");
  if (spec.step) {
    check.range("buckets", spec.step->buckets, 1, kMaxStoredCount);
    check.time("compute_ns", spec.step->compute, 0ns);
  }
  check.require(spec.skew >= 1, "has a skew below 1");
  for (const std::vector<Bytes>& row : spec.matrix) {
    check.require(row.size() == workload.ranks.size() && row.size() == spec.matrix.size(),
                  "has a matrix of another size than its ranks");
  }
  if (spec.job) {
    validate_job(check, *spec.job, workload);
  }
}

void validate_spec(const Validator& check, const ShuffleSpec& spec, const WorkloadPlan& workload,
                   const Plan& plan) {
  check.require(sender_count(workload) > 0, "has no sender");
  check.require(workload.rank_count() % workload.rails == 0, "has too few ranks for its rails");
  check.range("burst_bytes", spec.burst, 1, kMaxBurstSize * kKiB);
  check.range("connections", spec.connections, 1, kMaxStoredCount);
  check.time("every_ns", spec.every.value_or(1ns), 1ns);
  check.rate("rate_bps", spec.rate);
  if (spec.peak_profile) {
    check.rate("steady_bps", spec.peak_profile->steady);
    check.rate("peak_bps", spec.peak_profile->peak);
  }
  if (spec.skew) {
    check.index("hot_rank", spec.skew->hot_rank, workload.ranks.size() / workload.rails);
  }
  for (const Stage& stage : spec.stages) {
    check.range("bursts", stage.bursts, 1, kMaxStoredCount);
  }
  if (spec.aim) {
    check.index("workload", spec.aim->workload, plan.workloads.size());
  }
}

void validate_spec(const Validator& check, const ProbeSpec& spec, const WorkloadPlan& /*workload*/,
                   const Plan& /*plan*/) {
  check.time("every_ns", spec.every, 1ns);
}

void validate_rank(const Validator& check, const Rank& rank, const WorkloadPlan& workload,
                   const Plan& plan) {
  check.index("host", rank.host, plan.hosts.size());
  check.index("leaf", rank.leaf, plan.topology.leaves.size());
  check.index("rail", rank.rail, workload.rails);
  if (rank.port) {
    check.rate("link_rate_bps", rank.port->link_rate);
    check.rate("pcie_rate_bps", rank.port->pcie_rate);
    for (const PcieLink& uplink : rank.port->pcie_uplinks) {
      check.rate("rate_bps", uplink.rate);
    }
    const auto is_priority = [](char digit) {
      return digit == '-' || (digit >= '0' && digit <= '7');
    };
    check.require(std::ranges::all_of(rank.port->qos.value_or(Qos{}).priorities, is_priority),
                  "maps a DSCP to a priority that does not exist");
  }
}

void validate_workload(const WorkloadPlan& workload, const Plan& plan) {
  const Validator check(fmt::format("workload {} of its plan", quote(workload.name)));
  check.range("threads", workload.threads, 1, kMaxThreadsPerRank);
  check.range("rails", workload.rails, 1,
              std::max<std::uint32_t>(workload.rank_count(), kMaxStoredRails));
  check.range("priority", workload.priority.value_or(0), 0, kPriorityCount - 1);
  check.rate("ceiling_bps", workload.ceiling);
  check.require(workload.lost_rails.size() < workload.rails, "has lost every rail");
  check.require(workload.ring_size() > 0 && workload.rank_count() % workload.ring_size() == 0,
                "has too few ranks for its rails");
  for (const LostRail& lost : workload.lost_rails) {
    check.index("rail", lost.rail, workload.rails);
  }
  for (const Rank& rank : workload.ranks) {
    validate_rank(check, rank, workload, plan);
  }
  std::visit([&](const auto& spec) { validate_spec(check, spec, workload, plan); }, workload.spec);
}

void validate_plan(const Plan& plan) {
  const Validator check("its plan");
  check.range("rounds", plan.timing.rounds, 1, kMaxStoredCount);
  check.time("phase_ns", plan.timing.phase, 1ns);
  check.time("warmup_ns", plan.timing.warmup, 0ns);
  check.time("deadline_ns", plan.timing.deadline, 0ns);
  check.require(!plan.workloads.empty(), "has no workload");
  check.rate("uplink_bps", plan.topology.uplink_rate);
  for (const Leaf& leaf : plan.topology.leaves) {
    check.index("plane", leaf.plane, plan.topology.leaves.size());
    for (const NicId& nic : leaf.nics) {
      check.index("host", nic.host, plan.hosts.size());
    }
    for (const std::uint32_t spine : leaf.spines) {
      check.index("spine", spine, plan.topology.spines.size());
    }
  }
  for (const WorkloadPlan& workload : plan.workloads) {
    validate_workload(workload, plan);
  }
}

void validate_result(const Validator& check, const RankResult& result, const Plan& plan) {
  check.index("workload", result.workload, plan.workloads.size());
  const WorkloadPlan& workload = plan.workloads[result.workload];
  check.index("rank", result.rank, workload.ranks.size());
  check.require(result.threads.size() <= workload.threads, "has more threads than the plan");
  for (const auto& [name, counter] : kCounters) {
    // Only start_late_ns can be negative, because a rank can start early.
    if (counter != &Counters::start_late_ns && result.counters.*counter < 0) {
      check.require(false, fmt::format("has a negative {}", name));
    }
  }
  for (const Histogram::Bucket& bucket : result.completions) {
    check.time("floor_ns", bucket.floor, 0ns);
    check.require(bucket.count >= 0, "has a negative count of completions");
  }
}

void validate_evidence(const Validator& check, const PhaseRecord& record, const Plan& plan) {
  for (const std::vector<ClockOffset>* clocks : {&record.clocks, &record.clocks_after}) {
    check.require(clocks->empty() || clocks->size() == plan.hosts.size(),
                  "does not have one clock for each host");
  }
  for (const CounterTrace& trace : record.traces) {
    if (trace.id.priority != kWholePort) {
      check.range("priority", trace.id.priority, 0, kPriorityCount - 1);
    }
    for (const TracePoint& point : trace.points) {
      check.time("at_ns", point.at);
    }
  }
  for (const RoceFlow& flow : record.flows) {
    const WorkloadPlan& workload = plan.workloads[flow.workload];
    check.index("rank", std::max(flow.from, flow.to), workload.ranks.size());
    check.index("spine", flow.spine, plan.topology.spines.size());
  }
}

}  // namespace

void fail_damaged(std::string_view what) {
  throw Error(Problem{fmt::format("the run is damaged: {}", what), "use another copy"});
}

void require_valid(const RunHeader& header) {
  const Plan& plan = header.plan;
  validate_plan(plan);
  Validator("its `hosts` table")
      .require(header.inventories.empty() || header.inventories.size() == plan.hosts.size(),
               "does not have one row for each host of its plan");
  const Validator check("its `paths` table");
  for (const PathResult& path : header.paths) {
    check.index("workload", path.workload, plan.workloads.size());
    check.index("rank", std::max(path.from, path.to), plan.workloads[path.workload].ranks.size());
  }
}

void require_valid(const PhaseRecord& record, const Plan& plan, std::int64_t phase) {
  const Validator check(fmt::format("phase {}", phase));
  check.index("round", record.phase.round, plan.timing.rounds);
  check.time("began_ns", record.began);
  check.time("cut_ns", record.aborted_at.value_or(0ns));
  std::size_t ranks = 0;
  for (const std::uint32_t workload : record.phase.workloads) {
    check.index("workload", workload, plan.workloads.size());
    ranks += plan.workloads[workload].ranks.size();
  }
  for (const RankResult& result : record.results) {
    validate_result(check, result, plan);
    check.require(std::ranges::binary_search(record.phase.workloads, result.workload),
                  "has counters of a workload that did not run in it");
  }
  check.require(record.results.size() == (record.aborted_at ? 0 : ranks),
                "does not have counters for each of its ranks");
  validate_evidence(check, record, plan);
}

void require_valid(std::span<const Sample> samples, const RankResult& rank, const Plan& plan,
                   std::int64_t phase) {
  const Validator check(fmt::format("phase {}", phase));
  const std::int64_t kept =
      std::min<std::int64_t>(rank.counters.samples, plan.workloads.at(rank.workload).max_samples);
  if (std::ssize(samples) != kept) {
    check.require(false, fmt::format("has {} of rank {}, which kept {}",
                                     count_of(samples.size(), "sample"), rank.rank, kept));
  }
  for (const Sample& sample : samples) {
    check.time("began_ns", sample.began);
    check.time("duration_ns", sample.duration, 0ns);
  }
}

}  // namespace crosstalk::analysis
