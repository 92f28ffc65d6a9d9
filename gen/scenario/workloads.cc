#include "gen/scenario/workloads.h"

#include <algorithm>
#include <map>
#include <set>

#include "collectives/ring.h"
#include "core/error.h"
#include "core/net/address.h"
#include "core/net/flow_hash.h"
#include "core/text.h"
#include "etl/burst_board.h"

namespace crosstalk::scenario {
namespace {

constexpr Bytes kLargestCollective = 256 * kGiB;
constexpr Bytes kLargestBurst = 1024 * kGiB;
constexpr Nanos kLeastPeriod = 10us;

using RankKey = std::pair<std::uint32_t, std::string>;

Bytes parse_size_up_to(const std::string& text, Bytes largest) {
  const Bytes size = parse_size(text);
  if (size == 0) {
    fail("zero sends nothing; write a size such as \"32MiB\"");
  }
  if (size > largest) {
    fail("{} is more than the limit of {}", quote(text), format_size(largest));
  }
  return size;
}

Bytes parse_collective_size(const std::string& text, Datatype type) {
  const Bytes size = parse_size_up_to(text, kLargestCollective);
  if (size % element_bytes(type) != 0) {
    fail("{} bytes is not a whole number of {} elements; write {}", size, name_of(type),
         round_up(size, element_bytes(type)));
  }
  return size;
}

// For an enumeration whose values are in the order of `names`.
template <typename Value>
auto named(std::span<const std::string_view> names) {
  return [names](const std::string& text) {
    return static_cast<Value>(parse_choice(text, {names.begin(), names.end()}));
  };
}

std::string parse_workload_name(const std::string& text) {
  std::string name = parse_name(text);
  if (name.find('.') != std::string::npos || name == "plan" || name == "host") {
    fail(
        R"(checks and --set use this name, so it may hold no dot and may not be "plan" or "host")");
  }
  return name;
}

WorkloadPlan read_common(Section& section, std::string default_name) {
  WorkloadPlan workload{.name = std::move(default_name)};
  section.read("name", workload.name, parse_workload_name);
  section.read("dscp", workload.dscp, parse_dscp);
  section.read("expect_dscp", workload.expect_dscp, parse_dscp);
  section.read("priority", workload.priority, between(0, kPriorityCount - 1));
  return workload;
}

// For a workload that loads the fabric.
WorkloadPlan read_load(Section& section, std::string default_name) {
  WorkloadPlan workload = read_common(section, std::move(default_name));
  section.read("threads", workload.threads, between(1U, kFlowTablePeriod));
  section.read("expect_share", workload.expect_share, parse_share);
  return workload;
}

Nanos parse_period(const std::string& text, const Timing& timing, std::string_view if_shorter) {
  const Nanos every = parse_duration(text);
  if (every < kLeastPeriod) {
    fail("the least is {}{}", format_duration(kLeastPeriod), if_shorter);
  }
  if (every > timing.phase) {
    fail("{} is longer than a phase of {}; lengthen plan.phase", format_duration(every),
         format_duration(timing.phase));
  }
  return every;
}

// The ranks that `key` names, or `otherwise` without it. Nothing if there was an error.
std::optional<std::vector<Rank>> read_ranks(Section& section, std::string_view key,
                                            const Roster& roster,
                                            std::optional<std::vector<Rank>> otherwise) {
  std::vector<std::string> names;
  std::map<std::string, std::uint32_t> numbers;
  for (const Host& host : roster.hosts) {
    numbers[host.name] = static_cast<std::uint32_t>(names.size());
    names.push_back(host.name);
  }
  std::vector<Rank> ranks;
  std::set<RankKey> listed;
  const bool sound = section.read_each(key, [&](const Node& item) {
    for (const HostEntry& entry : parse_host_list(item.text)) {
      auto host = entry.port ? numbers.find(with_port(entry.name, *entry.port)) : numbers.end();
      host = host == numbers.end() ? numbers.find(entry.name) : host;
      if (host == numbers.end()) {
        if (names.empty()) {
          return;
        }
        fail("{} is not one of the run's hosts; {}", quote(entry.name), suggest(entry.name, names));
      }
      if (!listed.emplace(host->second, entry.nic).second) {
        fail("{} is listed twice; remove one", entry.name);
      }
      ranks.push_back({.host = host->second, .nic = entry.nic});
    }
  });
  if (roster.hosts.empty()) {
    return std::nullopt;
  }
  if (!section.has(key)) {
    return otherwise;
  }
  return sound ? std::optional(ranks) : std::nullopt;
}

std::vector<Rank> read_ring(Section& section, std::string_view noun, const Roster& roster,
                            Carrier carrier) {
  auto ranks = read_ranks(section, "hosts", roster, roster.ranks);
  if (!ranks) {
    return {};
  }
  if (ranks->size() < 2) {
    section.report(
        "hosts", fmt::format("a {} needs at least 2 ranks, and this has {}; list more hosts", noun,
                             ranks->size()));
  }
  for (Rank& rank : *ranks) {
    rank.carrier = carrier;
  }
  return *ranks;
}

void read_verbs(Section& section, Dscp data_dscp, VerbsSettings& verbs) {
  verbs.credit_dscp = data_dscp;
  section.read("queue_pairs", verbs.queue_pairs, between(1U, 128U));
  section.read("split_messages", verbs.split_messages, parse_boolean);
  section.read("adaptive_routing", verbs.adaptive_routing, parse_boolean);
  section.read("relaxed_ordering", verbs.relaxed_ordering, parse_boolean);
  section.read("credit_dscp", verbs.credit_dscp, parse_dscp);
  section.read("service_level", verbs.service_level, between<std::uint8_t>(0, 15));
  section.read("qp_timeout", verbs.timeout, between<std::uint8_t>(0, 31));
  section.read("qp_retries", verbs.retries, between<std::uint8_t>(0, 7));
}

std::vector<Rank> merge_roles(const std::vector<Rank>& senders,
                              const std::vector<Rank>& receivers) {
  std::vector<Rank> ranks;
  std::map<RankKey, std::size_t> places;
  const auto rank_for = [&](const Rank& listed) -> Rank& {
    const auto [place, added] = places.try_emplace({listed.host, listed.nic}, ranks.size());
    if (added) {
      ranks.push_back({.host = listed.host, .nic = listed.nic, .sends = false, .receives = false});
    }
    return ranks[place->second];
  };
  for (const Rank& sender : senders) {
    rank_for(sender).sends = true;
  }
  for (const Rank& receiver : receivers) {
    rank_for(receiver).receives = true;
  }
  return ranks;
}

void check_shuffle(Section& section, const WorkloadPlan& workload, const ShuffleSpec& spec) {
  const auto senders = std::ranges::count(workload.ranks, true, &Rank::sends);
  const auto receivers = std::ranges::count(workload.ranks, true, &Rank::receives);
  const bool all_senders_receive = std::ranges::all_of(
      workload.ranks, [](const Rank& rank) { return !rank.sends || rank.receives; });
  if (senders == 0 || receivers == 0 || workload.ranks.size() < 2) {
    section.report(
        section.has("from") ? "from" : "hosts",
        "a shuffle needs at least 2 ranks, one to send and another to receive; list more hosts");
    return;
  }
  const Bytes streams = Bytes{spec.connections} * (receivers - (all_senders_receive ? 1 : 0));
  if (spec.burst > 0 && spec.burst < streams) {
    section.report("burst", fmt::format("{} cannot be divided among {}; make it larger",
                                        format_size(spec.burst), count_of(streams, "connection")));
  }
  if (const Bytes most = Bytes{spec.connections} * (workload.ranks.size() - 1);
      most < workload.threads) {
    section.report("threads",
                   fmt::format("a rank has only {} for them; write {}, or raise `connections`",
                               count_of(most, "connection"), most));
  }
}

}  // namespace

Carrier parse_engine(const std::string& text) {
  return one_of<Carrier>({{"dpdk", Carrier::dpdk}, {"kernel", Carrier::kernel}})(text);
}

WorkloadPlan read_collective(Section& section, const Surroundings& surroundings) {
  WorkloadPlan workload = read_load(section, "collective");
  CollectiveSpec spec;
  section.read("op", [](const std::string& text) { parse_choice(text, {"all_reduce"}); });
  section.require("size", R"("32MiB")");
  section.read("datatype", spec.datatype, named<Datatype>(kDatatypeNames));
  section.read("size", spec.size,
               [&](const std::string& text) { return parse_collective_size(text, spec.datatype); });
  section.read("transport", spec.transport,
               one_of<Carrier>({{"rdma", Carrier::rdma}, {"tcp", Carrier::kernel}}));
  spec.channels = round_up(spec.channels, workload.threads);
  section.read("channels", spec.channels, between(1U, 64U));
  if (const std::uint32_t used = spec.size > 0
                                     ? collectives::channel_count({2, spec.size, spec.channels})
                                     : workload.threads;
      used < workload.threads) {
    section.report(
        "threads",
        fmt::format("each needs a channel, and this ring uses {0}; write {0}, or raise `{1}`", used,
                    used < spec.channels ? "size" : "channels"));
  }
  section.read("reduce", spec.always_reduce, one_of<bool>({{"verify", false}, {"always", true}}));
  read_verbs(section, workload.dscp, spec.verbs);
  workload.spec = spec;
  workload.ranks = read_ring(section, "ring", surroundings.roster, spec.transport);
  return workload;
}

WorkloadPlan read_probe(Section& section, const Surroundings& surroundings) {
  WorkloadPlan workload = read_common(section, "probe");
  ProbeSpec spec;
  section.read("every", spec.every, [&](const std::string& text) {
    return parse_period(text, surroundings.timing, ", or the probe would be a load");
  });
  section.read("service_level", spec.service_level, between<std::uint8_t>(0, 15));
  workload.spec = spec;
  workload.ranks = read_ring(section, "probe", surroundings.roster, Carrier::rdma);
  return workload;
}

WorkloadPlan read_shuffle(Section& section, const Surroundings& surroundings) {
  WorkloadPlan workload = read_load(section, "shuffle");
  ShuffleSpec spec;
  Carrier engine = Carrier::dpdk;
  section.read("engine", engine, parse_engine);
  section.require("burst", R"("1GiB")");
  section.read("burst", spec.burst,
               [](const std::string& text) { return parse_size_up_to(text, kLargestBurst); });
  section.read("every", spec.every, [&](const std::string& text) {
    return parse_period(text, surroundings.timing, "; leave `every` out for bursts back to back");
  });
  spec.connections = round_up(spec.connections, workload.threads);
  section.read("connections", spec.connections, between(1U, 10'000U));
  section.read("in_flight", spec.in_flight, between(1U, etl::BurstBoard::kMostInFlight));
  section.read("rate", spec.rate, parse_rate);
  section.read("congestion", spec.congestion, named<Congestion>(kCongestionNames));
  spec.ecn = spec.congestion == Congestion::dctcp;
  section.read("ecn", spec.ecn, parse_boolean);
  if (spec.congestion == Congestion::dctcp && !spec.ecn) {
    section.report("ecn", R"(DCTCP works by ECN; remove this key, or set congestion = "cubic")");
  }
  workload.spec = spec;

  const Roster& roster = surroundings.roster;
  const auto members = read_ranks(section, "hosts", roster, roster.ranks);
  const auto senders = read_ranks(section, "from", roster, members);
  const auto receivers = read_ranks(section, "to", roster, members);
  if (section.has("hosts") && (section.has("from") || section.has("to"))) {
    section.report("hosts", "give either `hosts`, or `from` and `to`");
  }
  if (!senders || !receivers) {
    return workload;
  }
  workload.ranks = merge_roles(*senders, *receivers);
  for (Rank& rank : workload.ranks) {
    rank.carrier = surroundings.engines[rank.host].value_or(engine);
    // A lone receiver has nobody to send to.
    if (rank.receives && receivers->size() == 1) {
      rank.sends = false;
    }
  }
  check_shuffle(section, workload, spec);
  return workload;
}

}  // namespace crosstalk::scenario
