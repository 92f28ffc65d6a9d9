#include "gen/scenario/pacing.h"

#include <algorithm>

#include "core/util/error.h"
#include "core/util/text.h"
#include "etl/burst_tracker.h"
#include "gen/scenario/transfers.h"
#include "gen/scenario/workload_keys.h"

namespace crosstalk::scenario {
namespace {

Bytes whole_bytes_in(Nanos time, BitRate rate) {
  return static_cast<Bytes>(std::min(bytes_in(time, rate), static_cast<double>(kLargestBurst)));
}

// "4x" of the steady rate, or a rate of its own.
BitRate parse_peak(const std::string& text, std::optional<BitRate> steady) {
  if (!steady) {
    fail(R"(a heartbeat needs its steady rate; add a line such as rate = "10Gb/s")");
  }
  const bool is_rate = lowercase(text).find_first_of("kmgt") != std::string::npos;
  const BitRate peak =
      is_rate ? parse_rate(text) : BitRate{steady->per_second * parse_factor(text)};
  if (peak < *steady) {
    fail("{} is below the steady `rate`; write a factor such as 4", format_rate(peak));
  }
  return peak;
}

// The scenario's burst is what crosses in a peak. The plan's is a piece that is small beside that,
// and yet gives each connection some full packets.
void make_heartbeat(Section& section, BitRate peak, Nanos stage, Bytes minimum, ShuffleSpec& spec) {
  constexpr int kDefaultPeaksInStage = 5;
  constexpr Bytes kMinPiecesInPeak = 16;
  constexpr Nanos kDefaultPiece = 10ms;
  const BitRate steady = std::exchange(spec.rate, std::nullopt).value_or(peak);
  const double seconds =
      spec.burst > 0 ? seconds_for(spec.burst, peak) : to_seconds(stage) / kDefaultPeaksInStage;
  if (seconds >= to_seconds(stage)) {
    section.report("burst", fmt::format("at the peak of {} it would fill the whole stage; write a "
                                        "smaller one, or lengthen `every`",
                                        format_rate(peak)));
    return;
  }
  const PeakProfile profile{steady, peak, from_seconds(seconds)};
  spec.every = stage;
  spec.peak_profile = profile;
  spec.burst = std::max(
      minimum, std::min(std::max(whole_bytes_in(kDefaultPiece, steady), 4 * kKiB * minimum),
                        whole_bytes_in(profile.peak_duration, peak) / kMinPiecesInPeak));
}

Aim parse_aim(const std::string& text, const ParseContext& context, const WorkloadPlan& shuffle) {
  const bool at_compute = one_of<bool>({{"collective", false}, {"compute", true}})(text);
  const auto job = std::ranges::find_if(
      context.earlier, [](const WorkloadPlan& each) { return each.step() != nullptr; });
  if (job == context.earlier.end()) {
    fail(R"(no [[collective]] has steps to aim at; give one a line such as compute = "200ms")");
  }
  if (at_compute && job->step()->sharding == Sharding::fsdp) {
    fail(R"(FSDP exchanges all through its step, and leaves no gap; write "collective")");
  }
  for (const Rank& rank : shuffle.ranks) {
    if (rank.sends && std::ranges::count(job->ranks, rank.host, &Rank::host) == 0) {
      fail("{} has no rank of {}, so it cannot see the steps; send only from that job's hosts",
           context.host_list.hosts[rank.host].name, job->name);
    }
  }
  return {static_cast<std::uint32_t>(job - context.earlier.begin()), at_compute};
}

void read_arrivals(Section& section, const ParseContext& context, const WorkloadPlan& workload,
                   ShuffleSpec& spec) {
  section.read("aim", [&](const std::string& text) {
    const Aim aim = parse_aim(text, context, workload);
    spec.aim = aim;
    spec.every = spec.every.value_or(context.earlier[aim.workload].step()->compute);
  });
  section.read("arrivals", spec.random_arrivals,
               one_of<bool>({{"periodic", false}, {"random", true}}));
  allow_if(section, "arrivals", !spec.random_arrivals || !(spec.aim || spec.peak_profile),
           "`aim` and `peak` each set when bursts come; remove this key or that");
  allow_if(section, "aim", !spec.peak_profile,
           "a heartbeat keeps its own time; remove this or `peak`");

  Stragglers stragglers{.delay = spec.every.value_or(0ns) / 2};
  section.read("straggler_delay", stragglers.delay,
               duration_between(kMinPeriod, context.timing.phase));
  if (section.read("stragglers", stragglers.share, parse_share)) {
    spec.stragglers = stragglers;
  }
  allow_if(section, "straggler_delay", section.has("stragglers"),
           R"(say how many straggle, with a line such as stragglers = "10%")");
  allow_if(section, "stragglers", !spec.peak_profile,
           "a heartbeat is one stream, with no bursts to delay; remove this or `peak`");
}

// With `every`, `load` sets the size of a burst. Without it, `load` sets the rate.
void read_link_share(Section& section, ShuffleSpec& spec) {
  section.read("load", spec.load, parse_share);
  const char* rival = section.has("every") ? "burst" : "rate";
  if (!spec.load) {
    return;
  }
  for (const char* key : {rival, "peak", "aim"}) {
    if (is_replaced(section, "load", key)) {
      spec.load.reset();
      if (!section.has("rate")) {
        section.require("burst", R"("1GiB")");
      }
      return;
    }
  }
  if (!is_replaced(section, rival, "load")) {
    allow_if(section, rival, false,
             "`load` sets this from the link's speed; remove one of the two");
  }
  for (const char* key : {"peak", "aim"}) {
    allow_if(section, key, false,
             "this sets when bursts come, so `load` cannot set their mean rate; give `burst` in "
             "place of `load`");
  }
}

// The controller sizes the load again once it knows the ports.
BitRate assumed_link_rate(const ParseContext& context, const WorkloadPlan& workload) {
  const auto sender = std::ranges::find(workload.ranks, true, &Rank::sends);
  return sender == workload.ranks.end()
             ? kAssumedLinkRate
             : context.host_list.hosts[sender->host].settings.link_rate.value_or(kAssumedLinkRate);
}

// "8GiB at 10Gb/s".
void parse_staging(const std::string& text, ShuffleSpec& spec) {
  constexpr std::string_view kAt = " at ";
  const std::size_t middle = text.find(kAt);
  if (middle == std::string::npos) {
    fail(R"(write a buffer and its drain rate, such as "8GiB at 10Gb/s")");
  }
  if (spec.rate) {
    fail("its drain is the cap; remove `rate`");
  }
  spec.staging = parse_size(text.substr(0, middle));
  spec.rate = parse_rate(text.substr(middle + kAt.size()));
}

}  // namespace

void read_pacing(Section& section, const ParseContext& context, const WorkloadPlan& workload,
                 ShuffleSpec& spec) {
  const Timing& timing = context.timing;
  const Bytes minimum = min_burst(workload, spec);
  if (!section.has("rate") && !section.has("load")) {
    section.require("burst", R"("1GiB")");
  }
  section.read("burst", spec.burst,
               [](const std::string& text) { return parse_size_up_to(text, kLargestBurst); });
  section.read("every", spec.every, [&](const std::string& text) {
    return parse_period(text, timing, "; leave `every` out for bursts back to back");
  });
  section.read("rate", spec.rate, parse_rate);
  read_link_share(section, spec);
  section.read("peak", [&](const std::string& text) {
    make_heartbeat(section, parse_peak(text, spec.rate), spec.every.value_or(timing.phase), minimum,
                   spec);
  });
  spec.burst_follows_rate =
      !section.has("burst") && !(spec.load && spec.every) && !spec.peak_profile;
  spec = sized_for_link(workload, spec, assumed_link_rate(context, workload));
  read_arrivals(section, context, workload, spec);
  section.read("staging", [&](const std::string& text) { parse_staging(text, spec); });
  for (const char* key : {"arrivals", "stragglers", "staging"}) {
    allow_if(section, key, spec.every || section.has("every"),
             R"(bursts back to back have no times of their own; add a line such as every = "1s")");
  }
  // These must not wait for earlier bursts.
  if (spec.peak_profile || spec.staging) {
    spec.in_flight = etl::BurstTracker::kMaxInFlight;
  }
  section.read("in_flight", spec.in_flight, between(1U, etl::BurstTracker::kMaxInFlight));
}

}  // namespace crosstalk::scenario
