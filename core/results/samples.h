#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/plan/dscp.h"
#include "core/plan/plan.h"
#include "core/results/histogram.h"
#include "core/util/clock.h"
#include "core/util/units.h"

// What one rank measures in one phase: the duration of each iteration or burst, and exact totals. A
// workload records into a SampleLog and returns a RankResult, which is stored in run.db.

namespace crosstalk {

// One iteration or burst of one rank.
struct Sample {
  std::int64_t index = 0;  // Counted from the start of the phase's load.
  Nanos began{};           // Relative to the beginning of the measured time.
  Nanos duration{};
  bool finished = true;  // If not, `duration` is a lower bound.
};

// One rank's totals for one phase. They are exact, however few samples were kept. The manual's
// reference on results describes each counter.
struct Counters {
  std::int64_t samples = 0;
  std::int64_t unfinished = 0;
  std::int64_t total_ns = 0;
  std::int64_t max_ns = 0;
  std::int64_t started = 0;
  std::int64_t bytes_sent = 0;
  std::int64_t bytes_received = 0;
  std::int64_t bytes_measured = 0;
  std::int64_t bytes_resent = 0;
  std::int64_t verified = 0;
  std::int64_t wrong = 0;
  std::int64_t late_ns = 0;
  std::int64_t late_max_ns = 0;
  std::int64_t backlog_early_ns = 0;
  std::int64_t backlog_middle_ns = 0;
  std::int64_t backlog_late_ns = 0;
  std::int64_t sum_ns = 0;
  std::int64_t nap_ns = 0;
  std::int64_t ring_drops = 0;
  std::int64_t handed_over = 0;
  std::int64_t drained = 0;
  std::int64_t exchange_ns = 0;
  std::int64_t starved_ns = 0;
  std::int64_t bytes_spilled = 0;
  std::int64_t start_late_ns = 0;
  std::int64_t goodput_bytes = 0;
  std::int64_t goodput_ns = 0;
  std::int64_t data_wait_ns = 0;
  std::int64_t pipeline_wait_ns = 0;
  std::int64_t expert_wait_ns = 0;
  std::int64_t tensor_wait_ns = 0;
};

struct NamedCounter {
  std::string_view name;
  std::int64_t Counters::* member;
};

inline constexpr auto kCounters = std::to_array<NamedCounter>({
    {"samples", &Counters::samples},
    {"unfinished", &Counters::unfinished},
    {"total_ns", &Counters::total_ns},
    {"max_ns", &Counters::max_ns},
    {"started", &Counters::started},
    {"bytes_sent", &Counters::bytes_sent},
    {"bytes_received", &Counters::bytes_received},
    {"bytes_measured", &Counters::bytes_measured},
    {"bytes_resent", &Counters::bytes_resent},
    {"verified", &Counters::verified},
    {"wrong", &Counters::wrong},
    {"late_ns", &Counters::late_ns},
    {"late_max_ns", &Counters::late_max_ns},
    {"backlog_early_ns", &Counters::backlog_early_ns},
    {"backlog_middle_ns", &Counters::backlog_middle_ns},
    {"backlog_late_ns", &Counters::backlog_late_ns},
    {"sum_ns", &Counters::sum_ns},
    {"nap_ns", &Counters::nap_ns},
    {"ring_drops", &Counters::ring_drops},
    {"handed_over", &Counters::handed_over},
    {"drained", &Counters::drained},
    {"exchange_ns", &Counters::exchange_ns},
    {"starved_ns", &Counters::starved_ns},
    {"bytes_spilled", &Counters::bytes_spilled},
    {"start_late_ns", &Counters::start_late_ns},
    {"goodput_bytes", &Counters::goodput_bytes},
    {"goodput_ns", &Counters::goodput_ns},
    {"data_wait_ns", &Counters::data_wait_ns},
    {"pipeline_wait_ns", &Counters::pipeline_wait_ns},
    {"expert_wait_ns", &Counters::expert_wait_ns},
    {"tensor_wait_ns", &Counters::tensor_wait_ns},
});
static_assert(kCounters.size() * sizeof(std::int64_t) == sizeof(Counters), "name every counter");

// How long a step's compute waited for each TrafficKind.
inline constexpr std::array kWaitCounters{&Counters::data_wait_ns, &Counters::pipeline_wait_ns,
                                          &Counters::expert_wait_ns, &Counters::tensor_wait_ns};

// The CPU use of one data-plane thread in one phase. The durations cover only the measured time.
struct ThreadLoad {
  std::optional<std::uint32_t> cpu;  // Unset if the thread had no core of its own.
  bool remote = false;               // Its core and its NIC are on different NUMA nodes.
  Nanos busy{};                      // Time spent doing work.
  Nanos run_queue_wait{};            // Time spent runnable while its CPU ran something else.
};

// The result of the path check from one rank to another.
struct PathResult {
  std::uint32_t workload = 0;
  std::uint32_t from = 0;
  std::uint32_t to = 0;
  bool reached = false;
  std::optional<bool> full_size;  // Whether a full-size packet arrived. Unset if none was sent.
  std::optional<Dscp> dscp;
};

// What one end of a steady flow measured. It is not stored in run.db.
struct FlowEndResult {
  Bytes sent = 0;             // This includes the warm-up, and so does `lost`.
  Bytes delivered = 0;        // The bytes that were acknowledged in the measured time.
  std::optional<Bytes> lost;  // Unset if the transport does not count them.
  Nanos stalled{};            // How much of the measured time passed in long gaps between polls.
  double kernel_share = 0;    // See gen/host/kernel_time.h.
  std::string failure;        // Why the flow stopped or never began, if it did.
};

struct RankResult {
  std::uint32_t workload = 0;
  std::uint32_t rank = 0;
  Counters counters;
  std::vector<Sample> samples;
  std::vector<Histogram::Bucket> completions;  // Completion times of messages or blocks.
  std::vector<ThreadLoad> threads;
  std::vector<PathResult> paths;
  FlowEndResult flow;
};

// Merges the result of another thread into the rank's. Only a rank's first thread takes samples.
void merge_thread_result(RankResult& rank, const RankResult& thread);

// Keeps a uniform random subset of a rank's samples in fixed memory. Ranks with the same seed keep
// the same iterations, so the slowest rank of each kept iteration can be found.
class SampleLog {
 public:
  explicit SampleLog(std::uint64_t seed, std::size_t capacity = kDefaultMaxSamples);

  void record(const Sample& sample);
  std::int64_t count() const { return counters_.samples; }
  // Returns the kept samples in order, with counters that cover all recorded samples.
  RankResult result() const;

 private:
  std::uint64_t seed_;
  std::vector<Sample> kept_;
  Counters counters_;
};

}  // namespace crosstalk
