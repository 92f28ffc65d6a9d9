#include "gen/scenario/workloads/common_keys.h"

#include <map>
#include <set>
#include <utility>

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
        "checks and --set use this name, so it must not contain a dot or be "
        R"("plan", "host" or "topology")");
  }
  return name;
}

RankList read_ranks(Section& section, std::string_view key, const HostList& host_list) {
  std::vector<std::string> names;
  std::map<std::string, std::uint32_t> index_by_name;
  for (const Host& host : host_list.hosts) {
    index_by_name[host.name] = static_cast<std::uint32_t>(names.size());
    names.push_back(host.name);
  }
  std::vector<Rank> ranks;
  std::set<std::pair<std::uint32_t, std::string>> listed;
  const bool valid = section.read_each(key, [&](const Node& item) {
    for (const HostEntry& entry : parse_host_list(item.text)) {
      const auto none = index_by_name.end();
      auto host = entry.port ? index_by_name.find(with_port(entry.name, *entry.port)) : none;
      host = host == none ? index_by_name.find(entry.name) : host;
      if (host == none) {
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
  return valid && !names.empty() ? RankList(std::move(ranks)) : std::nullopt;
}

// A host list would take the colon in a PCI address for a port number.
std::vector<std::string> parse_nics(const std::string& text) {
  std::vector<std::string> names;
  if (text.find(':') != std::string::npos) {
    for (const std::string_view name : split(text, ',')) {
      names.push_back(parse_name(std::string(name)));
    }
    return names;
  }
  for (const HostEntry& entry : parse_host_list(text)) {
    names.push_back(entry.name);
  }
  return names;
}

}  // namespace

Bytes parse_size_up_to(const std::string& text, Bytes maximum) {
  const Bytes size = parse_size(text);
  if (size == 0) {
    fail("zero sends nothing; write a size such as \"32MiB\"");
  }
  if (size > maximum) {
    fail("{} is more than the limit of {}", quote(text), format_size(maximum));
  }
  return size;
}

Nanos parse_period(const std::string& text, Nanos maximum, std::string_view too_short_hint) {
  const Nanos period = parse_duration(text);
  if (period < kMinPeriod) {
    fail("the minimum is {}{}", format_duration(kMinPeriod), too_short_hint);
  }
  if (period > maximum) {
    fail("the maximum is {}", format_duration(maximum));
  }
  return period;
}

Nanos parse_period(const std::string& text, const Timing& timing, std::string_view too_short_hint) {
  const Nanos period = parse_period(text, Nanos::max(), too_short_hint);
  if (period > timing.phase) {
    fail("{} is longer than a phase of {}; lengthen plan.phase", format_duration(period),
         format_duration(timing.phase));
  }
  return period;
}

ChoiceParser<TransportKind> engine_choices() {
  return one_of<TransportKind>({{"dpdk", TransportKind::dpdk}, {"kernel", TransportKind::kernel}});
}

TransportKind parse_engine(const std::string& text) { return engine_choices()(text); }

WorkloadPlan default_workload(WorkloadKind kind) {
  return {.name = std::string(name_of(kind)),
          .spec = default_spec_of(kind),
          .threads_reason =
              kind == WorkloadKind::probe ? ThreadsReason::given : ThreadsReason::not_chosen};
}

KeyTable common_keys(WorkloadPlan& workload) {
  return {
      {"name", into(workload.name, parse_workload_name),
       "The workload's name in checks and `--set`."},
      {"dscp", into(workload.dscp, parse_dscp),
       "The DSCP of the data packets. TCP uses it in both directions."},
      {"expect_dscp", into(workload.expect_dscp, parse_dscp),
       "The DSCP that packets should arrive with, if the fabric is meant to remark them.",
       "same as `dscp`"},
      {"priority", into(workload.priority, between(0, kPriorityCount - 1)),
       "The priority under which NICs and switches count this traffic. Set it if no byte counter "
       "reveals it. It does not change any packet.",
       "detected"},
  };
}

KeyTable load_keys(WorkloadPlan& workload) {
  const auto read_threads = [&workload](const std::string& text) {
    if (trim(text) == "auto") {
      return;
    }
    try {
      workload.threads = between(1U, kMaxThreadsPerRank)(text);
    } catch (const Error& error) {
      fail(R"({}, or write "auto")", error.what());
    }
    workload.threads_reason = ThreadsReason::given;
  };
  return {
      {"threads", with_text(read_threads),
       "Threads per rank, from 1 to 64. They divide the rank's channels or connections among them. "
       R"(With `"auto"`, crosstalk [chooses the number](workloads.md#threads).)",
       R"(`"auto"`)"},
      {"expect_share", into(workload.expect_share, parse_share),
       "The share of its ceiling that the workload should get while the others run; see "
       "[Findings](findings.md)."},
  };
}

Key nic_key(std::string& nic) {
  return {"nic", into(nic, parse_name),
          "The interface or RDMA device of every rank for which the host list names none.",
          "the agent's choice"};
}

KeyReader into_nics(std::vector<std::string>& nics) {
  return with_each_item([&nics](const Node& item) {
    for (std::string& name : parse_nics(item.text)) {
      if (std::ranges::count(nics, name) > 0) {
        fail("{} is listed twice; remove one", name);
      }
      nics.push_back(std::move(name));
    }
  });
}

RankList all_ranks(const HostList& host_list) {
  return host_list.hosts.empty() ? std::nullopt : RankList(host_list.ranks);
}

KeyReader into_ranks(RankList& ranks, const HostList& host_list) {
  return {[&ranks, &host_list](Section& section, std::string_view key) {
    if (section.node(key) != nullptr) {
      ranks = read_ranks(section, key, host_list);
    }
  }};
}

std::vector<Rank> make_ring(Section& section, std::string_view noun, RankList ranks,
                            TransportKind transport_kind) {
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
  return std::move(*ranks);
}

void set_default_nic(std::vector<Rank>& ranks, const std::string& nic) {
  for (Rank& rank : ranks) {
    if (rank.nic.empty()) {
      rank.nic = nic;
    }
  }
}

}  // namespace crosstalk::scenario
