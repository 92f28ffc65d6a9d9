// The keys of a [[shuffle]] table. The keys that it shares with [[ingest]] are in tcp_keys(), and
// the rules about the size and timing of bursts are in pacing.cc.

#include <string>
#include <vector>

#include "core/util/random.h"
#include "etl/burst_tracker.h"
#include "gen/scenario/workloads/pacing.h"
#include "gen/scenario/workloads/stage_keys.h"
#include "gen/scenario/workloads/tcp_keys.h"

namespace crosstalk::scenario {
namespace {

constexpr Nanos kMaxPeriod = 7 * 24h;

// The values of the keys, before the rules combine them into a WorkloadPlan.
struct ShuffleInput {
  TcpInput tcp{default_workload(WorkloadKind::shuffle)};
  RankList hosts;
  double skew = 1;
  PacingInput pacing;
};

KeyTable burst_keys(ShuffleInput& input, const ParseContext& context) {
  ShuffleSpec& spec = input.tcp.spec;
  const auto parse_every = [](const std::string& text) {
    return parse_period(text, kMaxPeriod, "; remove `every` for back-to-back bursts");
  };
  return {
      {"hosts", into_ranks(input.hosts, context.host_list),
       "The ranks. Each both sends and receives.", "all hosts"},
      {"from", into_ranks(input.tcp.senders, context.host_list),
       "The senders. It cannot be combined with `hosts`.", "all hosts"},
      {"to", into_ranks(input.tcp.receivers, context.host_list),
       "The receivers. It cannot be combined with `hosts`.", "all hosts"},
      {"burst", into(spec.burst, parse_burst_size),
       "The data that each sender sends in one burst, divided among all receivers except itself.",
       "required, unless `load`, `rate` or `stages` is given"},
      {"every", into(spec.every, parse_every),
       "The period of the bursts, from 10 µs to a week. One that is [longer than a "
       "phase](workloads.md#checkpoints-and-other-rare-bursts) is measured once in each. All "
       "senders start a burst at the same time. Without a period, a burst is due when an earlier "
       "one finishes, so with two in flight "
       "each takes about twice the time that the link needs for it.",
       "back to back"},
      {"load", into(spec.load, parse_share),
       R"(Each sender's mean rate as a share of its link, such as `"35%"`. Headers count, so 100% )"
       "fills the link. With `every` it sets `burst`, and otherwise it sets `rate`. All senders "
       "get "
       "the value that suits the median sender's link, and the run is refused if a port does not "
       "report its speed. It cannot be combined with `peak` or `aim`."},
      {"in_flight", into(spec.in_flight, between(1U, etl::BurstTracker::kMaxInFlight)),
       "The maximum number of unfinished bursts per sender. Later bursts wait in a queue.",
       "{}, or the maximum with `peak`, `staging` or `stages`"},
  };
}

KeyTable traffic_pattern_keys(ShuffleInput& input, const ParseContext& context) {
  ShuffleSpec& spec = input.tcp.spec;
  PacingInput& pacing = input.pacing;
  const auto parse_delay = [&context](const std::string& text) {
    return duration_between(kMinPeriod, context.timing.phase)(text);
  };
  return {
      {"skew", into(input.skew, parse_factor),
       "One receiver, chosen by the seed, gets this many times as much as each other receiver. It "
       "has no effect if a sender has only one receiver."},
      {"incast", into(spec.incast, parse_boolean),
       "Whether all senders send each whole burst to one receiver, which is chosen at random for "
       "each burst."},
      {"arrivals",
       into(spec.random_arrivals, one_of<bool>({{"periodic", false}, {"random", true}})),
       R"(With `"random"`, each sender's bursts are a Poisson process whose mean gap is `every`.)"},
      {"stragglers", into(pacing.stragglers.share, parse_share),
       "The share of bursts that start late.", "none"},
      {"straggler_delay", into(pacing.stragglers.delay, parse_delay),
       "How late those bursts start.", "half of `every`"},
      {"peak", into(pacing.peak, parse_peak),
       "Sends at the steady `rate`, with a peak at the start of each period. Give a multiple of "
       "`rate`, such as `4`, or a rate. `every` is then the period, by default the phase. `burst` "
       "is "
       "the data of one peak, by default enough for a fifth of the period."},
      {"aim", into(pacing.aim_at_compute, one_of<bool>({{"collective", false}, {"compute", true}})),
       "A burst is due whenever a training step starts its first exchange, or its compute. While "
       "the "
       "shuffle runs alone it follows `every`, which defaults to the step's `compute`."},
      {"staging", into(pacing.staging, parse_staging),
       R"(A buffer and its drain rate, such as `"8GiB at 10Gb/s"`. Each sender's bursts fill the )"
       "buffer, which drains at that rate. Any overflow is sent at once."},
      {"stages",
       with_each_table([&spec](Section& section) { spec.stages.push_back(read_stage(section)); }),
       "The [stages](workloads.md#stages) of a job, each a table with the keys below. They run "
       "once "
       "in every period, which by default ends with the last."},
  };
}

KeyTable general_keys(ShuffleInput& input, const ParseContext& context) {
  TcpInput& tcp = input.tcp;
  return concatenate({common_keys(tcp.workload), load_keys(tcp.workload),
                      burst_keys(input, context), tcp_keys(tcp)});
}

void set_default_roles(Section& section, ShuffleInput& input) {
  if (!section.has("from")) {
    input.tcp.senders = input.hosts;
  }
  if (!section.has("to")) {
    input.tcp.receivers = input.hosts;
  }
  section.allow_only_if("hosts", !section.has("from") && !section.has("to"),
                        "give either `hosts`, or `from` and `to`");
}

void apply_skew(Section& section, const ParseContext& context, double factor, TcpInput& input) {
  const WorkloadPlan& workload = input.workload;
  ShuffleSpec& spec = input.spec;
  if (spec.incast) {
    section.allow_only_if("skew", section.is_overridden_by("skew", "incast"),
                          "with `incast`, one receiver gets all of each burst; remove this key");
  } else if (factor > 1 && max_receivers_per_sender(workload) > 1) {
    std::vector<std::uint32_t> receivers;
    for (std::uint32_t rank = 0; rank < workload.rank_count(); ++rank) {
      if (workload.ranks[rank].receives) {
        receivers.push_back(rank);
      }
    }
    const std::uint64_t random = derive_seed(context.seed, context.earlier_workloads.size());
    spec.skew = Skew{factor, receivers[random % receivers.size()]};
  }
}

WorkloadPlan read_shuffle(Section& section, const ParseContext& context) {
  ShuffleInput input{.hosts = all_ranks(context.host_list)};
  read_keys(section,
            concatenate({general_keys(input, context), traffic_pattern_keys(input, context)}));

  TcpInput& tcp = input.tcp;
  set_default_roles(section, input);
  apply_tcp_keys(section, context, tcp);
  if (section.has("stages")) {
    apply_stages(section, tcp.spec);
  } else {
    apply_skew(section, context, input.skew, tcp);
    apply_pacing(section, context, tcp.workload, input.pacing, tcp.spec);
  }
  check_divisible(section, section.has("stages") ? "stages" : "burst", tcp);
  return place_on_rails(section, context, tcp);
}

std::string shuffle_reference() {
  ShuffleInput input;
  return fmt::format(
      R"(Each sender sends bursts of data to the receivers over TCP or RDMA, as a data pipeline's shuffle or a checkpoint does.

{}
These keys give the traffic the pattern of a [real pipeline](workloads.md).

{}
{})",
      markdown_table(general_keys(input, {})), markdown_table(traffic_pattern_keys(input, {})),
      stage_reference());
}

}  // namespace

WorkloadSyntax shuffle_syntax() { return {read_shuffle, shuffle_reference}; }

}  // namespace crosstalk::scenario
