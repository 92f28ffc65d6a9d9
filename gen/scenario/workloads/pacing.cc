#include "gen/scenario/workloads/pacing.h"

#include <algorithm>
#include <utility>

#include "core/util/error.h"
#include "core/util/text.h"
#include "etl/burst_tracker.h"

namespace crosstalk::scenario {
namespace {

Bytes whole_bytes_in(Nanos time, BitRate rate) {
  return static_cast<Bytes>(std::min(bytes_in(time, rate), static_cast<double>(kMaxBurstSize)));
}

// With `peak`, the scenario's `burst` is all the data of one peak. The plan's burst is instead the
// unit in which that data is sent. It must be small compared with a peak, so that the rate is
// smooth, but large enough to give each connection several full packets.
void apply_peak(Section& section, const PeakRate& requested, Nanos period, Bytes minimum_burst,
                ShuffleSpec& spec) {
  constexpr int kPeriodToPeakRatio = 5;  // Used if the scenario gives no `burst`.
  constexpr Bytes kMinBurstsPerPeak = 16;
  constexpr Nanos kPreferredBurstDuration = 10ms;
  if (!spec.rate) {
    section.report(
        "peak", R"(a peak needs a steady rate to rise from; add a line such as rate = "10Gb/s")");
    return;
  }
  const BitRate steady = *spec.rate;
  const BitRate peak = requested.rate.value_or(BitRate{steady.per_second * requested.factor});
  if (peak < steady) {
    section.report("peak", fmt::format("{} is below the steady `rate`; write a factor such as 4",
                                       format_rate(peak)));
    return;
  }
  spec.rate.reset();
  const double seconds =
      spec.burst > 0 ? seconds_for(spec.burst, peak) : to_seconds(period) / kPeriodToPeakRatio;
  if (seconds >= to_seconds(period)) {
    section.report("burst",
                   fmt::format("at the peak rate of {} it would fill the whole period; write a "
                               "smaller `burst`, or lengthen `every`",
                               format_rate(peak)));
    return;
  }
  const PeakProfile profile{steady, peak, from_seconds(seconds)};
  const Bytes preferred =
      std::max(whole_bytes_in(kPreferredBurstDuration, steady), 4 * kKiB * minimum_burst);
  const Bytes maximum = whole_bytes_in(profile.peak_duration, peak) / kMinBurstsPerPeak;
  spec.every = period;
  spec.peak_profile = profile;
  spec.burst = std::max(minimum_burst, std::min(preferred, maximum));
}

// Aligns the bursts with the first collective that has training steps. Throws if that is
// impossible.
void apply_aim(bool at_compute, const ParseContext& context, const WorkloadPlan& shuffle,
               ShuffleSpec& spec) {
  const auto job = std::ranges::find_if(
      context.earlier_workloads, [](const WorkloadPlan& each) { return each.step() != nullptr; });
  if (job == context.earlier_workloads.end()) {
    fail(
        R"(no [[collective]] or [[job]] has steps to aim at; give a collective a line such as compute = "200ms")");
  }
  if (at_compute && job->step()->sharding == Sharding::fsdp) {
    fail(R"(FSDP communicates throughout its step, so there is no gap to aim at; )"
         R"(write "collective")");
  }
  for (const Rank& rank : shuffle.ranks) {
    if (rank.sends && std::ranges::count(job->ranks, rank.host, &Rank::host) == 0) {
      fail("{} has no rank of {}, so it cannot see the steps; send only from that job's hosts",
           context.host_list.hosts[rank.host].name, job->name);
    }
  }
  spec.aim = StepAlignment{static_cast<std::uint32_t>(job - context.earlier_workloads.begin()),
                           at_compute};
  spec.every = spec.every.value_or(job->step()->compute > 0ns ? job->step()->compute : 1s);
}

void apply_arrivals(Section& section, Stragglers stragglers, ShuffleSpec& spec) {
  section.allow_only_if(
      "arrivals", !spec.random_arrivals || !(spec.aim || spec.peak_profile),
      "`aim` and `peak` already decide when bursts start; remove this key, or that one");
  section.allow_only_if("aim", !spec.peak_profile,
                        "`peak` already decides when bursts start; remove this key or `peak`");

  section.set_default("straggler_delay", stragglers.delay, spec.every.value_or(0ns) / 2);
  if (section.was_read("stragglers")) {
    spec.stragglers = stragglers;
  }
  section.allow_only_if("straggler_delay", section.has("stragglers"),
                        R"(say how many bursts are late, with a line such as stragglers = "10%")");
  section.allow_only_if("stragglers", !spec.peak_profile,
                        "with `peak` the data is a continuous stream, with no bursts to delay; "
                        "remove this key or `peak`");
}

// With `every`, `load` sets the size of a burst. Without it, `load` sets the rate. The key that it
// sets cannot also be given, unless one of the two comes from --set and so replaces the other.
void resolve_load_conflicts(Section& section, ShuffleSpec& spec) {
  if (!spec.load) {
    return;
  }
  const char* derived_key = section.has("every") ? "burst" : "rate";
  for (const char* key : {derived_key, "peak", "aim"}) {
    if (section.is_overridden_by("load", key)) {
      spec.load.reset();
      if (!section.has("rate")) {
        section.require("burst", R"("1GiB")");
      }
      return;
    }
  }
  section.allow_only_if(derived_key, section.is_overridden_by(derived_key, "load"),
                        "`load` sets this from the link's speed; remove one of the two");
  for (const char* key : {"peak", "aim"}) {
    section.allow_only_if(
        key, false,
        "this decides when bursts start, so `load` cannot set their mean rate; give `burst` "
        "instead of `load`");
  }
}

// The controller sizes the load again once it knows the real speed of the ports.
BitRate assumed_link_rate(const ParseContext& context, const WorkloadPlan& workload) {
  const auto sender = std::ranges::find(workload.ranks, true, &Rank::sends);
  return sender == workload.ranks.end()
             ? kAssumedLinkRate
             : context.host_list.hosts[sender->host].settings.link_rate.value_or(kAssumedLinkRate);
}

void apply_staging(Section& section, const StagingBuffer& staging, ShuffleSpec& spec) {
  if (spec.rate) {
    section.report("staging", "the buffer's drain rate already limits the sender; remove `rate`");
    return;
  }
  spec.staging = staging.size;
  spec.rate = staging.drain_rate;
}

}  // namespace

PeakRate parse_peak(const std::string& text) {
  const bool is_rate = lowercase(text).find_first_of("kmgt") != std::string::npos;
  return is_rate ? PeakRate{.rate = parse_rate(text)} : PeakRate{.factor = parse_factor(text)};
}

StagingBuffer parse_staging(const std::string& text) {
  constexpr std::string_view kSeparator = " at ";
  const std::size_t separator = text.find(kSeparator);
  if (separator == std::string::npos) {
    fail(R"(write a buffer and its drain rate, such as "8GiB at 10Gb/s")");
  }
  return {parse_size(text.substr(0, separator)),
          parse_rate(text.substr(separator + kSeparator.size()))};
}

void apply_pacing(Section& section, const ParseContext& context, const WorkloadPlan& workload,
                  const PacingInput& input, ShuffleSpec& spec) {
  if (!section.has("rate") && !section.has("load")) {
    section.require("burst", R"("1GiB")");
  }
  resolve_load_conflicts(section, spec);
  if (spec.every > context.timing.phase &&
      (spec.load || spec.random_arrivals || input.peak || input.aim_at_compute || input.staging ||
       section.has("stragglers") || !section.has("burst"))) {
    section.report(
        "every",
        fmt::format("{} is longer than a phase of {}, so one burst is measured in each. That "
                    "needs `burst`, and cannot be combined with `load`, `arrivals`, `stragglers`, "
                    "`peak`, `aim` or "
                    "`staging`; change those, or lengthen plan.phase",
                    format_duration(spec.every.value_or(0ns)),
                    format_duration(context.timing.phase)));
  }
  if (input.peak) {
    apply_peak(section, *input.peak, spec.every.value_or(context.timing.phase),
               min_burst(workload, spec), spec);
  }
  spec.burst_follows_rate =
      !section.has("burst") && !(spec.load && spec.every) && !spec.peak_profile;
  spec = sized_for_link(workload, spec, assumed_link_rate(context, workload));
  if (input.aim_at_compute) {
    const bool at_compute = *input.aim_at_compute;
    section.attempt("aim", [&] { apply_aim(at_compute, context, workload, spec); });
  }
  apply_arrivals(section, input.stragglers, spec);
  if (input.staging) {
    apply_staging(section, *input.staging, spec);
  }
  for (const char* key : {"arrivals", "stragglers", "staging"}) {
    section.allow_only_if(key, spec.every || section.has("every"),
                          R"(this needs bursts with a period, not back-to-back ones; )"
                          R"(add a line such as every = "1s")");
  }
  // With these keys, a burst must start on time even if earlier ones are unfinished.
  if (spec.peak_profile || spec.staging) {
    section.set_default("in_flight", spec.in_flight, etl::BurstTracker::kMaxInFlight);
  }
}

}  // namespace crosstalk::scenario
