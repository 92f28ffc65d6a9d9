#pragma once

#include <array>
#include <cstddef>
#include <initializer_list>
#include <stdexcept>

#include "analysis/metrics/metric_definition.h"

// Declares every metric of a workload. Checks, comparisons, docs/summary.schema.json and
// docs/reference/metrics.md all read this table.
//
// To add a metric, add a row here, pass its value to MetricWriter::add where its group is computed,
// and run scripts/update-docs. A released path must never change.

namespace crosstalk::analysis {
namespace metric_rows {

using Role = MetricInfo::Role;
using Per = MetricScope;
using For = AppliesTo;

// clang-format off
inline constexpr auto kMetricTable = std::to_array<MetricDefinition>({
    // Settings and totals of a workload.
    {"ranks", Unit::count, Better::neither, Role::fact, Per::workload, For::all,
     "The number of ranks."},
    {"threads", Unit::count, Better::neither, Role::fact, Per::workload, For::all,
     "The number of data-plane threads of each rank."},
    {"dscp", Unit::count, Better::neither, Role::fact, Per::workload, For::all,
     "The DSCP that the workload sends with."},
    {"priority", Unit::count, Better::neither, Role::fact, Per::workload, For::all,
     "The priority that carried the workload: the one whose byte counters carried it when it ran "
     "alone, or else its `priority` key, or else the one that the NICs' DCB maps give its DSCP."},
    {"size_bytes", Unit::bytes, Better::neither, Role::fact, Per::workload, For::collective,
     "The size of the collective operation. For a job it is `bytes_per_nic`."},
    {"bytes_per_nic", Unit::bytes, Better::neither, Role::fact, Per::workload, For::job,
     "The most that one NIC sends in a step, with the protocols' flags but without headers."},
    {"bubble_us", Unit::micros, Better::neither, Role::fact, Per::workload, For::job,
     "The time for which a pipeline's GPUs would idle in each step, even if traffic took no time."},
    {"ceiling_GBps", Unit::gigabytes, Better::neither, Role::fact, Per::workload, For::collective,
     "The highest bus bandwidth that the links allow."},
    {"compute_us", Unit::micros, Better::neither, Role::fact, Per::workload, For::training_step,
     "The compute time of one step."},
    {"ideal_step_us", Unit::micros, Better::neither, Role::fact, Per::workload, For::training_step,
     "The time of one step if every exchange ran at the ceiling."},
    {"verified", Unit::count, Better::neither, Role::fact, Per::workload, For::collective,
     "The number of iterations whose result every rank checked."},
    {"wrong", Unit::count, Better::lower, Role::fact, Per::workload, For::collective,
     "The number of wrong elements in those results, summed over ranks."},
    {"burst_bytes", Unit::bytes, Better::neither, Role::fact, Per::workload, For::shuffle,
     "The size of one sender's burst."},
    {"ceiling_Gbps", Unit::gigabits, Better::neither, Role::fact, Per::workload, For::shuffle,
     "The highest goodput that the links allow."},
    {"offered_Gbps", Unit::gigabits, Better::neither, Role::fact, Per::workload, For::shuffle,
     "The load that `every` and `rate` allow, summed over senders."},

    // The paths of an RDMA collective.
    {"queue_pairs", Unit::count, Better::neither, Role::fact, Per::workload, For::rdma_collective,
     "The number of queue pairs that carry data, over all ranks."},
    {"uplinks.bytes", Unit::bytes, Better::neither, Role::fact, Per::workload, For::rdma_collective,
     "The payload that crosses a spine in one iteration."},
    {"uplinks.busiest_ratio.mean", Unit::ratio, Better::lower, Role::fact, Per::workload,
     For::rdma_collective,
     "The bytes on the busiest link between a leaf and a spine, divided by what the busiest link "
     "would carry if every flow were spread evenly. This is the mean over the rounds."},
    {"uplinks.busiest_ratio.max", Unit::ratio, Better::lower, Role::fact, Per::workload,
     For::rdma_collective,
     "The busiest link's ratio in the least even round."},
    {"uplinks.steering_held", Unit::flag, Better::higher, Role::fact, Per::workload,
     For::rdma_collective,
     "Whether each leaf's uplink counters showed the traced shares, to within 15% of the largest "
     "share. If not, the busiest link's ratios are null."},
    {"uplinks.ideal_us", Unit::micros, Better::neither, Role::fact, Per::workload,
     For::rdma_collective,
     "The time of one iteration's exchanges if every flow were spread evenly and the busiest "
     "link or NIC were full."},
    {"uplinks.ideal_ratio", Unit::ratio, Better::lower, Role::time, Per::workload,
     For::rdma_collective,
     "The time of the exchanges alone, divided by `uplinks.ideal_us`.",
     {.phase = PhaseKind::alone}},

    // Times and rates in the phases alone and together.
    {"count", Unit::count, Better::neither, Role::fact, Per::phase_and_rail, For::all,
     "The number of samples: a collective's iterations, or bursts or pings summed over senders."},
    {"unfinished", Unit::count, Better::lower, Role::fact, Per::phase_and_rail, For::all,
     "The number of samples that had not finished by the deadline."},
    {"time_us.mean", Unit::micros, Better::lower, Role::time, Per::phase_and_rail, For::all,
     "The mean time of a sample.",
     {.compared_as = "mean time", .statistic = &kMean}},
    {"time_us.p50", Unit::micros, Better::lower, Role::time, Per::phase_and_rail, For::all,
     "The median time of a sample.",
     {.compared_as = "p50 time", .statistic = &kP50}},
    {"time_us.p99", Unit::micros, Better::lower, Role::time, Per::phase_and_rail, For::all,
     "The 99th percentile of a sample's time. It needs 100 samples.",
     {.compared_as = "p99 time", .statistic = &kP99}},
    {"time_us.max", Unit::micros, Better::lower, Role::time, Per::phase_and_rail, For::all,
     "The time of the slowest sample."},
    {"algbw_GBps", Unit::gigabytes, Better::higher, Role::rate, Per::phase_and_rail,
     For::collective,
     "Algorithm bandwidth as in nccl-tests: the size divided by the mean time. In a training "
     "step, only the time spent exchanging data counts, and in a job the whole step."},
    {"busbw_GBps", Unit::gigabytes, Better::higher, Role::rate, Per::phase_and_rail,
     For::collective,
     "Bus bandwidth as in nccl-tests: the algorithm bandwidth times the operation's factor. "
     "Tables show it in bits per second.",
     {.compared_as = "bus bandwidth"}},
    {"goodput_Gbps", Unit::gigabits, Better::higher, Role::rate, Per::phase, For::shuffle,
     "The payload delivered in the whole periods of each phase, divided by their length and "
     "summed over hosts. Without a fixed period, the whole phase counts.",
     {.compared_as = "goodput"}},
    {"ceiling_share", Unit::share, Better::higher, Role::rate, Per::phase_and_rail,
     For::collective_or_shuffle,
     "The bus bandwidth or goodput, divided by its ceiling.",
     {.is_share_of_ceiling = true}},
    {"message_us.p50", Unit::micros, Better::lower, Role::time, Per::phase, For::collective,
     "The median time from posting an RDMA write to its completion, to within 1%. It is null "
     "over TCP."},
    {"message_us.p99", Unit::micros, Better::lower, Role::time, Per::phase, For::collective,
     "The 99th percentile of an RDMA write's time, to within 1%."},
    {"rank_mean_us.first", Unit::micros, Better::lower, Role::time, Per::phase, For::collective,
     "The first rank's own mean time. The four `rank_mean_us` metrics are the averages that "
     "nccl-tests' `-a` selects, and leave out a broadcast's root."},
    {"rank_mean_us.mean", Unit::micros, Better::lower, Role::time, Per::phase, For::collective,
     "The mean of the ranks' own mean times."},
    {"rank_mean_us.min", Unit::micros, Better::lower, Role::time, Per::phase, For::collective,
     "The fastest rank's own mean time."},
    {"rank_mean_us.max", Unit::micros, Better::lower, Role::time, Per::phase, For::collective,
     "The slowest rank's own mean time."},
    {"exposed_us", Unit::micros, Better::lower, Role::time, Per::phase, For::training_step,
     "The communication time that compute does not hide: the mean step time minus `compute_us`, "
     "and minus a job's `bubble_us`."},
    {"exposed.data_us", Unit::micros, Better::lower, Role::time, Per::phase, For::job,
     "The part of `exposed_us` in which GPUs waited for gradients and parameters."},
    {"exposed.pipeline_us", Unit::micros, Better::lower, Role::time, Per::phase, For::job,
     "The part of `exposed_us` in which GPUs waited for another stage."},
    {"exposed.expert_us", Unit::micros, Better::lower, Role::time, Per::phase, For::job,
     "The part of `exposed_us` in which GPUs waited for tokens to reach experts or return."},
    {"exposed.tensor_us", Unit::micros, Better::lower, Role::time, Per::phase, For::job,
     "The part of `exposed_us` in which GPUs waited for tensor-parallel traffic."},
    {"ideal_ratio", Unit::ratio, Better::lower, Role::time, Per::phase, For::training_step,
     "The mean step time divided by `ideal_step_us`."},
    {"overloaded", Unit::flag, Better::lower, Role::time, Per::phase, For::shuffle,
     "Whether periodic bursts fell ever further behind their schedule, as in the finding "
     "`overloaded`."},
    {"block_us.p50", Unit::micros, Better::lower, Role::time, Per::phase, For::shuffle,
     "The median time from a burst's scheduled start until one connection's part of it is "
     "confirmed, to within 1%."},
    {"block_us.p99", Unit::micros, Better::lower, Role::time, Per::phase, For::shuffle,
     "The 99th percentile of the time of one connection's part, to within 1%."},
    {"late_us.mean", Unit::micros, Better::lower, Role::fact, Per::phase, For::shuffle,
     "The mean delay from the moment at which a burst could have started to its actual start."},
    {"late_us.max", Unit::micros, Better::lower, Role::fact, Per::phase, For::shuffle,
     "The longest delay of a burst's start."},
    {"starved_share", Unit::share, Better::lower, Role::time, Per::phase, For::ingest,
     "The share of the time in which trainers would wait for a batch, on the worst rank."},
    {"spilled_share", Unit::share, Better::lower, Role::time, Per::phase, For::staged_shuffle,
     "The bytes that overflowed the staging buffer, divided by the bytes sent."},
    {"bytes_sent", Unit::bytes, Better::neither, Role::fact, Per::phase, For::all,
     "All payload that the senders counted, including warm-up and drain."},
    {"bytes_received", Unit::bytes, Better::neither, Role::fact, Per::phase, For::all,
     "All payload that the receivers counted, including warm-up and drain."},
    {"cpu_busy", Unit::share, Better::lower, Role::fact, Per::phase, For::all,
     "The share of the time in which the busiest data-plane thread had work."},

    // What the workload's NICs and switch ports counted.
    {"counters.paused_share", Unit::share, Better::lower, Role::counter, Per::phase, For::all,
     "The share of the measured time in which the switch paused a host's sending, on the worst "
     "host."},
    {"counters.pausing_share", Unit::share, Better::lower, Role::counter, Per::phase, For::all,
     "The share of the measured time in which a host paused its switch port, on the worst host."},
    {"counters.pauses_received", Unit::count, Better::lower, Role::counter, Per::phase, For::all,
     "Pause frames that the hosts received, summed over hosts."},
    {"counters.pauses_sent", Unit::count, Better::lower, Role::counter, Per::phase, For::all,
     "Pause frames that the hosts sent, summed over hosts."},
    {"counters.ecn_marks", Unit::count, Better::lower, Role::counter, Per::phase, For::all,
     "ECN-marked RoCE packets that the NICs received, or else the marks that the switches made."},
    {"counters.discards", Unit::count, Better::lower, Role::counter, Per::phase, For::all,
     "Packets discarded at both ends of the hosts' links, and on links between switches."},
    {"counters.link_errors", Unit::count, Better::lower, Role::counter, Per::phase, For::all,
     "CRC errors and uncorrectable FEC blocks at both ends of the hosts' links, and on links "
     "between switches."},
    {"counters.host_drops", Unit::count, Better::lower, Role::counter, Per::phase, For::all,
     "Packets that crossed the fabric and were then dropped inside a host. They are not among "
     "`discards`. For RDMA, only drops that are counted by priority are included."},
    {"counters.link_flaps", Unit::count, Better::lower, Role::counter, Per::phase, For::all,
     "Flaps of the hosts' links."},
    {"counters.cnps", Unit::count, Better::lower, Role::counter, Per::phase, For::rdma,
     "Congestion notification packets (CNPs) that the NICs handled."},
    {"counters.retries", Unit::count, Better::lower, Role::counter, Per::phase, For::rdma,
     "RDMA retransmissions, or NAKs plus timeouts where those are more."},
    {"counters.resent_share", Unit::share, Better::lower, Role::counter, Per::phase, For::tcp,
     "The bytes that TCP retransmitted, divided by the bytes sent."},

    // How much the other workloads slowed this one.
    {"slowdown.mean", Unit::ratio, Better::lower, Role::slowdown, Per::interference_and_rail,
     For::all,
     "The mean time together divided by the mean time alone. The cost of a burst that is sent "
     "once in each phase is spread over its period.",
     {.compared_as = "mean slowdown", .statistic = &kMean, .value_alone = 1}},
    {"slowdown.p50", Unit::ratio, Better::lower, Role::slowdown, Per::interference_and_rail,
     For::all,
     "The median time together divided by the median time alone.",
     {.compared_as = "p50 slowdown", .statistic = &kP50, .value_alone = 1}},
    {"slowdown.p99", Unit::ratio, Better::lower, Role::slowdown, Per::interference_and_rail,
     For::all,
     "The 99th percentile together divided by the 99th percentile alone. Its interval needs "
     "1,000 samples in every phase.",
     {.compared_as = "p99 slowdown", .statistic = &kP99, .value_alone = 1}},
    {"slowdown.in_burst", Unit::ratio, Better::lower, Role::slowdown, Per::interference_and_rail,
     For::beside_shuffle,
     "The mean time of the samples that overlapped a shuffle's burst, divided by the mean time "
     "alone.",
     {.compared_as = "slowdown during bursts", .needs_burst_times = true, .value_alone = 1}},
    {"mfu_lost", Unit::share, Better::lower, Role::slowdown, Per::interference, For::training_step,
     "The share of its model FLOPs utilization (MFU) alone that the job loses together: 1 - 1 / "
     "`slowdown.mean`.",
     {.value_alone = 0}},
    {"lost_per_burst_us", Unit::micros, Better::lower, Role::time, Per::interference,
     For::beside_rare_bursts,
     "The time that the workload loses to a burst that is sent once in each phase.",
     {.phase = PhaseKind::together, .value_alone = 0}},
    {"in_burst.count", Unit::count, Better::neither, Role::fact, Per::interference,
     For::beside_shuffle,
     "The number of kept samples that overlapped a burst."},
    {"in_burst.time_us.mean", Unit::micros, Better::lower, Role::time, Per::interference,
     For::beside_shuffle,
     "The mean time of the samples that overlapped a burst.",
     {.statistic = &kMean, .phase = PhaseKind::together, .needs_burst_times = true,
      .path_alone = "alone.time_us.mean"}},
    {"in_burst.time_us.p50", Unit::micros, Better::lower, Role::time, Per::interference,
     For::beside_shuffle,
     "The median time of the samples that overlapped a burst.",
     {.statistic = &kP50, .phase = PhaseKind::together, .needs_burst_times = true,
      .path_alone = "alone.time_us.p50"}},
    {"in_burst.time_us.p99", Unit::micros, Better::lower, Role::time, Per::interference,
     For::beside_shuffle,
     "The 99th percentile of the samples that overlapped a burst.",
     {.statistic = &kP99, .phase = PhaseKind::together, .needs_burst_times = true,
      .path_alone = "alone.time_us.p99"}},
    {"between_bursts.count", Unit::count, Better::neither, Role::fact, Per::interference,
     For::beside_shuffle,
     "The number of kept samples that lay wholly between two bursts."},
    {"between_bursts.time_us.mean", Unit::micros, Better::lower, Role::time, Per::interference,
     For::beside_shuffle,
     "The mean time of the samples that lay wholly between two bursts.",
     {.statistic = &kMean, .phase = PhaseKind::together, .needs_burst_times = true,
      .needs_gaps = true, .path_alone = "alone.time_us.mean"}},
    {"between_bursts.time_us.p50", Unit::micros, Better::lower, Role::time, Per::interference,
     For::beside_shuffle,
     "The median time of the samples that lay wholly between two bursts.",
     {.statistic = &kP50, .phase = PhaseKind::together, .needs_burst_times = true,
      .needs_gaps = true, .path_alone = "alone.time_us.p50"}},
    {"between_bursts.time_us.p99", Unit::micros, Better::lower, Role::time, Per::interference,
     For::beside_shuffle,
     "The 99th percentile of the samples that lay wholly between two bursts.",
     {.statistic = &kP99, .phase = PhaseKind::together, .needs_burst_times = true,
      .needs_gaps = true, .path_alone = "alone.time_us.p99"}},
    {"recovery_us.mean", Unit::micros, Better::lower, Role::time, Per::interference,
     For::beside_shuffle,
     "The mean time from the end of a burst to the start of the first sample that took at most "
     "1.1 times the median alone.",
     {.phase = PhaseKind::together, .needs_burst_times = true, .needs_gaps = true}},
    {"recovery_us.max", Unit::micros, Better::lower, Role::time, Per::interference,
     For::beside_shuffle,
     "The longest time to recover from a burst.",
     {.phase = PhaseKind::together, .needs_burst_times = true, .needs_gaps = true}},
});
// clang-format on

}  // namespace metric_rows

using metric_rows::kMetricTable;

// Refers to a row of the table. It is made from the row's path at compile time, so a path that is
// not in the table does not compile.
class MetricId {
 public:
  consteval MetricId(const char* path) {
    while (row_ < kMetricTable.size() && kMetricTable[row_].path != path) {
      ++row_;
    }
    if (row_ == kMetricTable.size()) {
      throw std::invalid_argument("add this metric to kMetricTable");
    }
  }

  const MetricDefinition& definition() const { return kMetricTable[row_]; }
  // The row must name a statistic.
  const Statistic& statistic() const { return *definition().options.statistic; }

 private:
  std::size_t row_ = 0;
};

using MetricIds = std::initializer_list<MetricId>;

}  // namespace crosstalk::analysis
