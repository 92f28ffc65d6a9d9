// Finds what a reader must know before trusting a workload's figures: wrong sums, transfers that
// did not finish, more load than was delivered, and hosts that limited the rate.

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "analysis/fabric/traffic.h"
#include "analysis/findings/detectors.h"
#include "analysis/metrics/headroom.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

// A rate of at least this share of a limit was set by that limit.
constexpr double kNearLimit = 0.85;

// Examines one workload in one kind of phase.
class ReliabilityDetector {
 public:
  ReliabilityDetector(const AnalysisContext& context, std::size_t index, PhaseKind phase,
                      Diagnosis& diagnosis)
      : context_(context),
        plan_(context.plan),
        index_(index),
        phase_(phase),
        workload_(plan_.workloads[index]),
        series_(context.observed.series[index].*series_selector(phase)),
        diagnosis_(diagnosis) {}

  void find_wrong_sums() const {
    const auto seen_on = ranks_where(&Counters::wrong, [](double wrong) { return wrong > 0; });
    if (!seen_on.empty()) {
      add(FindingCode::wrong_sum, {},
          fmt::format("{} came out wrong, seen on {}",
                      count_of(series_.total(&Counters::wrong), "element"), list_briefly(seen_on)));
    }
  }

  void find_unfinished() const {
    const auto undrained =
        ranks_where(&Counters::drained, [&](double drained) { return drained < phase_count(); });
    const auto unverified =
        ranks_where(&Counters::verified, [&](double verified) { return verified < phase_count(); });
    const std::string deadline = format_duration(plan_.timing.deadline);
    if (series_.unfinished() > 0 && !series_.overloaded()) {
      add(FindingCode::unfinished, {},
          fmt::format(
              "{} of {} had not finished {} after the phase ended, so the times are lower bounds",
              series_.unfinished(), count_of(series_.count(), "sample"), deadline));
    } else if (!undrained.empty()) {
      add(FindingCode::unfinished, {},
          fmt::format("data was still in flight on {}, {} after the load stopped",
                      list_briefly(undrained), deadline));
    } else if (workload_.collective() != nullptr && !unverified.empty()) {
      add(FindingCode::unfinished, {},
          fmt::format("a phase's sums were still not verified {} after it ended", deadline));
    }
  }

  void find_overload() const {
    if (series_.overloaded()) {
      add(FindingCode::overloaded, {},
          fmt::format("bursts were scheduled faster than they finished, so the backlog kept "
                      "growing; {} was delivered",
                      format_rate(goodput_of(workload_, series_))),
          overload_advice(*workload_.shuffle()));
    }
  }

  void find_generator_limits() const {
    for (const GeneratorLimit& limit :
         generator_limits(context_, index_, series_selector(phase_))) {
      add(FindingCode::generator_limited, limit.where, limit.evidence, limit.advice, limit.setting);
    }
  }

 private:
  double phase_count() const { return real(series_.rounds().size()); }

  // Whether this workload fills one of its links, or was overloaded only beside the others.
  bool fabric_is_full() const {
    const Series& alone = context_.observed.series[index_].alone;
    if (phase_ == PhaseKind::together && alone.count() > 0 && !alone.overloaded()) {
      return true;
    }
    return std::ranges::any_of(link_shares_of(workload_, series_),
                               [](const Traffic& link) { return link.maximum() >= kNearLimit; });
  }

  std::string overload_advice(const ShuffleSpec& spec) const {
    const double rate_per_sender =
        goodput_of(workload_, series_).per_second / sender_count(workload_);
    if (spec.rate && !spec.staging && rate_per_sender >= kNearLimit * spec.rate->per_second) {
      return fmt::format(
          "the shuffle's own `rate` of {} is the limit, not the fabric; raise it, or reduce the "
          "load with `every` or `burst`",
          format_rate(*spec.rate));
    }
    const auto limits = generator_limits(context_, index_, series_selector(phase_));
    if (!limits.empty()) {
      return fmt::format("the generator may be the limit, not the fabric, because {}; {}",
                         limits.front().evidence, limits.front().advice);
    }
    if (fabric_is_full()) {
      return std::string(info_of(FindingCode::overloaded).advice);
    }
    return fmt::format(
        "no NIC's link is known to be full, and a sender keeps only {} of {} in flight; raise "
        "`in_flight`{}, or send larger bursts less often. If the goodput stays the same, the limit "
        "is inside the fabric",
        count_of(spec.in_flight, "burst"), format_size(spec.burst),
        spec.bytes_in_flight ? " and `bytes_in_flight`" : "");
  }

  std::vector<std::string> ranks_where(std::int64_t Counters::* counter,
                                       const std::function<bool(double)>& matches) const {
    return rank_names_where(plan_, workload_, [&](std::size_t rank) {
      return matches(real(series_.total(counter, rank)));
    });
  }

  void add(FindingCode code, std::vector<std::string> where, std::string_view evidence,
           std::string_view advice = "", std::string setting = "") const {
    const std::string label = fmt::format("{} {}", workload_.name, name_of(phase_));
    diagnosis_.add({.code = code,
                    .where = std::move(where),
                    .evidence = fmt::format("{}: {}", label, evidence),
                    .advice = std::string(advice),
                    .workload = index_,
                    .phase = phase_,
                    .setting = std::move(setting),
                    .label = label});
  }

  const AnalysisContext& context_;
  const Plan& plan_;
  std::size_t index_;
  PhaseKind phase_;
  const WorkloadPlan& workload_;
  const Series& series_;
  Diagnosis& diagnosis_;
};

}  // namespace

void find_unreliable_figures(const AnalysisContext& context, Diagnosis& diagnosis) {
  for (const std::uint32_t workload : all_workloads(context.plan)) {
    for (const PhaseKind phase : {PhaseKind::alone, PhaseKind::together}) {
      const ReliabilityDetector detector(context, workload, phase, diagnosis);
      detector.find_wrong_sums();
      detector.find_unfinished();
      detector.find_overload();
      detector.find_generator_limits();
    }
  }
}

}  // namespace crosstalk::analysis
