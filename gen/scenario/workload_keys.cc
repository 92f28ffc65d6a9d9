#include "gen/scenario/workload_keys.h"

#include <map>
#include <set>

#include "core/util/error.h"
#include "core/util/ip_address.h"
#include "core/util/text.h"

namespace crosstalk::scenario {
namespace {

std::string parse_workload_name(const std::string& text) {
  std::string name = parse_name(text);
  if (name.find('.') != std::string::npos || name == "plan" || name == "host" ||
      name == "topology") {
    fail(
        "checks and --set use this name, so it may hold no dot and may not be "
        R"("plan", "host" or "topology")");
  }
  return name;
}

}  // namespace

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

WorkloadPlan read_common(Section& section, std::string default_name) {
  WorkloadPlan workload{.name = std::move(default_name)};
  section.read("name", workload.name, parse_workload_name);
  section.read("dscp", workload.dscp, parse_dscp);
  section.read("expect_dscp", workload.expect_dscp, parse_dscp);
  section.read("priority", workload.priority, between(0, kPriorityCount - 1));
  return workload;
}

WorkloadPlan read_load(Section& section, std::string default_name) {
  WorkloadPlan workload = read_common(section, std::move(default_name));
  section.read("threads", workload.threads, between(1U, kMaxThreadsPerRank));
  section.read("expect_share", workload.expect_share, parse_share);
  return workload;
}

Nanos parse_period(const std::string& text, const Timing& timing, std::string_view if_shorter) {
  const Nanos every = parse_duration(text);
  if (every < kMinPeriod) {
    fail("the least is {}{}", format_duration(kMinPeriod), if_shorter);
  }
  if (every > timing.phase) {
    fail("{} is longer than a phase of {}; lengthen plan.phase", format_duration(every),
         format_duration(timing.phase));
  }
  return every;
}

std::optional<std::vector<Rank>> read_ranks(Section& section, std::string_view key,
                                            const HostList& host_list,
                                            std::optional<std::vector<Rank>> otherwise) {
  std::vector<std::string> names;
  std::map<std::string, std::uint32_t> numbers;
  for (const Host& host : host_list.hosts) {
    numbers[host.name] = static_cast<std::uint32_t>(names.size());
    names.push_back(host.name);
  }
  std::vector<Rank> ranks;
  std::set<std::pair<std::uint32_t, std::string>> listed;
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
  if (host_list.hosts.empty()) {
    return std::nullopt;
  }
  if (!section.has(key)) {
    return otherwise;
  }
  return sound ? std::optional(ranks) : std::nullopt;
}

std::vector<Rank> read_ring(Section& section, std::string_view noun, const HostList& host_list,
                            TransportKind transport_kind) {
  auto ranks = read_ranks(section, "hosts", host_list, host_list.ranks);
  if (!ranks) {
    return {};
  }
  if (ranks->size() < 2) {
    section.report(
        "hosts", fmt::format("a {} needs at least 2 ranks, and this has {}; list more hosts", noun,
                             ranks->size()));
  }
  for (Rank& rank : *ranks) {
    rank.transport_kind = transport_kind;
  }
  return *ranks;
}

void read_nic(Section& section, std::vector<Rank>& ranks) {
  section.read("nic", [&](const std::string& text) {
    const std::string nic = parse_name(text);
    for (Rank& rank : ranks) {
      rank.nic = rank.nic.empty() ? nic : rank.nic;
    }
  });
}

bool is_replaced(const Section& section, std::string_view key, std::string_view rival) {
  return section.has(key) && section.place_of(key).line > 0 && section.has(rival) &&
         section.place_of(rival).line == 0;
}

void allow_if(Section& section, std::string_view key, bool allowed, std::string_view otherwise) {
  if (!allowed && section.has(key)) {
    section.report(key, otherwise);
  }
}

}  // namespace crosstalk::scenario
