#include "support/modelled_run.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "core/model/ceiling.h"
#include "core/model/shuffle_size.h"
#include "core/model/volumes.h"
#include "support/plans.h"

namespace crosstalk::test {
namespace {

using analysis::real;

constexpr std::uint32_t kModelledMtu = 4096;

// Times are in seconds since the measured time began.
struct ModelledBurst {
  double due = 0;
  double begin = 0;
  double end = 0;
};

class PhaseModel {
 public:
  PhaseModel(const ModelledRun& run, const Plan& plan, const Phase& phase, std::mt19937_64& random)
      : run_(run),
        ring_(plan.workloads[0]),
        shuffle_(plan.workloads[1]),
        length_(to_seconds(plan.timing.phase)),
        random_(random) {
    const double hosts = run.hosts;
    // The bits on the hot receiver's link for each bit that one host sends.
    hot_factor_ = (hosts - 1) * run.skew / (run.skew + hosts - 2);
    ring_rate_ = std::min(run.ring_speed, run.link_speed);
    ring_rate_in_burst_ = ring_rate_;
    shuffle_rate_ = std::min(run.shuffle_speed, run.link_speed / hot_factor_);
    if (phase.together() && run.shuffle_nic == "eth0") {
      // A shuffle that its hosts limit cannot use its whole share, so the ring gets the remainder.
      const double left = std::max(run.ring_share_in_burst * run.link_speed,
                                   run.link_speed - hot_factor_ * shuffle_rate_);
      ring_rate_in_burst_ = std::min(ring_rate_, left);
      shuffle_rate_ = std::min(shuffle_rate_, (run.link_speed - ring_rate_in_burst_) / hot_factor_);
    }
    if (std::ranges::count(phase.workloads, 1) > 0) {
      plan_bursts();
    }
  }

  std::vector<RankResult> ring_results() {
    const double ideal = length_ / run_.iterations_in_phase;
    const double drift = scatter();
    SampleLog log(1, run_.iterations_in_phase * 4);
    for (double now = 0; now < length_;) {
      const double end = finish_of(now, ideal * drift * scatter());
      log.record({log.count(), from_seconds(now), from_seconds(end - now)});
      now = end;
    }
    RankResult result = log.result();
    result.counters.bytes_sent = result.counters.bytes_received =
        std::llround(real(log.count() * ring_.collective()->size) * bus_factor(ring_));
    result.counters.verified = 1;
    return on_every_rank(0, result, run_.ring_speed < 1 ? 1 : 0.1);
  }

  std::vector<RankResult> shuffle_results() const {
    const double stop = length_ + to_seconds(run_.timing.deadline);
    SampleLog log(1, bursts_.size());
    double sending = 0;
    for (const auto& [due, begin, end] : bursts_) {
      log.record(
          {log.count(), from_seconds(due), from_seconds(std::min(end, stop) - due), end < stop});
      sending += std::max(std::min(end, length_) - begin, 0.0);
    }
    RankResult result = log.result();
    result.counters.backlog_early_ns = backlog_from(0);
    result.counters.backlog_middle_ns = backlog_from(length_ / 3);
    result.counters.backlog_late_ns = backlog_from(2 * length_ / 3);
    const double sent = sending * shuffle_rate_ * payload_rate() / 8;
    result.counters.bytes_sent = std::llround(sent);
    const bool full =
        run_.shuffle_cores_show_it && shuffle_rate_ == run_.shuffle_speed && run_.shuffle_speed < 1;
    std::vector<RankResult> results =
        on_every_rank(1, result, (full ? 1 : 0.3) * sending / length_);
    for (RankResult& each : results) {
      const double part =
          each.rank == 0 ? hot_factor_ : (run_.hosts - hot_factor_) / (run_.hosts - 1);
      each.counters.bytes_measured = each.counters.bytes_received = std::llround(sent * part);
    }
    return results;
  }

 private:
  double payload_rate() const { return sender_link_rate(shuffle_).value_or(BitRate{}).per_second; }
  double scatter() { return std::exp(run_.noise * std::normal_distribution()(random_)); }

  void plan_bursts() {
    const double duration = 8 * real(shuffle_.shuffle()->burst) / (shuffle_rate_ * payload_rate());
    double end = 0;
    for (int number = 0; number < run_.bursts_in_phase; ++number) {
      const double due = number * length_ / run_.bursts_in_phase;
      const double begin = std::max(due, end);
      end = begin + duration;
      bursts_.push_back({due, begin, end});
    }
  }

  // Returns the end of an iteration that begins at `now` and needs the whole link for `work`
  // seconds.
  double finish_of(double now, double work) const {
    for (const auto& [due, begin, end] : bursts_) {
      for (const auto& [until, rate] : {std::pair{begin, ring_rate_}, {end, ring_rate_in_burst_}}) {
        if (now < until && (until - now) * rate >= work) {
          return now + work / rate;
        }
        work -= std::max(until - now, 0.0) * rate;
        now = std::max(now, until);
      }
    }
    return now + work / ring_rate_;
  }

  // Returns the minimum age of the oldest open burst in the third of the phase that begins at
  // `from`.
  std::int64_t backlog_from(double from) const {
    const auto age_at = [&](double time) {
      const auto oldest = std::ranges::upper_bound(bursts_, time, {}, &ModelledBurst::end);
      return oldest == bursts_.end() ? 0 : std::max(time - oldest->due, 0.0);
    };
    double minimum = age_at(from);
    for (const ModelledBurst& burst : bursts_) {
      minimum = burst.end > from && burst.end < from + length_ / 3
                    ? std::min(minimum, age_at(burst.end))
                    : minimum;
    }
    return from_seconds(minimum).count();
  }

  std::vector<RankResult> on_every_rank(std::uint32_t workload, RankResult result,
                                        double busy) const {
    result.workload = workload;
    result.counters.drained = 1;
    result.counters.nap_ns = run_.nap.count();
    result.threads = {{.cpu = 1 + workload, .busy = from_seconds(busy * length_)}};
    std::vector<RankResult> results(run_.hosts, result);
    for (std::uint32_t rank = 0; rank < run_.hosts; ++rank) {
      results[rank].rank = rank;
    }
    return results;
  }

  const ModelledRun& run_;
  const WorkloadPlan& ring_;
  const WorkloadPlan& shuffle_;
  double length_;
  std::mt19937_64& random_;
  double hot_factor_ = 1;
  double ring_rate_ = 1;
  double ring_rate_in_burst_ = 1;
  double shuffle_rate_ = 1;
  std::vector<ModelledBurst> bursts_;
};

}  // namespace

Plan ModelledRun::plan() const {
  ShuffleSpec shuffle{.every = timing.phase / bursts_in_phase, .load = load};
  shuffle.skew = skew > 1 ? std::optional(Skew{skew}) : std::nullopt;
  Plan plan = plan_of(
      {workload_of("training", CollectiveSpec{}, hosts), workload_of("etl", shuffle, hosts)});
  plan.seed = seed;
  plan.timing = timing;
  plan.checks = checks;
  for (Host& host : plan.hosts) {
    host.nics = nics;
  }
  for (WorkloadPlan& workload : plan.workloads) {
    const bool is_ring = workload.collective() != nullptr;
    for (Rank& rank : workload.ranks) {
      const std::string nic = is_ring ? "eth0" : shuffle_nic;
      rank.transport_kind = is_ring ? TransportKind::rdma : TransportKind::kernel;
      rank.port = Port{.name = nic, .cable = nic, .mtu = kModelledMtu, .link_rate = link};
    }
    workload.ceiling = ceiling_of(workload);
  }
  WorkloadPlan& ring = plan.workloads[0];
  std::get<CollectiveSpec>(ring.spec).size = static_cast<Bytes>(
      bytes_in(timing.phase / iterations_in_phase, ring.ceiling.value_or(link)) / bus_factor(ring));
  WorkloadPlan& etl = plan.workloads[1];
  etl.spec = sized_for_link(etl, shuffle, sender_link_rate(etl).value_or(link));
  return plan;
}

analysis::Summary ModelledRun::summarize() const {
  const Plan run_plan = plan();
  analysis::Summarizer summarizer({.plan = run_plan, .state = analysis::RunState::complete});
  std::mt19937_64 random(seed);
  for (const Phase& phase : phases_of(run_plan)) {
    PhaseModel model(*this, run_plan, phase, random);
    analysis::PhaseRecord record{phase};
    for (const std::uint32_t workload : phase.workloads) {
      std::ranges::move(workload == 0 ? model.ring_results() : model.shuffle_results(),
                        std::back_inserter(record.results));
    }
    record.traces = counters ? counters(phase) : std::vector<CounterTrace>{};
    summarizer.add(record);
  }
  return summarizer.summary();
}

}  // namespace crosstalk::test
