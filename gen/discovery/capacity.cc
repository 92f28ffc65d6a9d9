#include "gen/discovery/capacity.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/algorithms/iteration.h"
#include "core/model/volumes.h"
#include "core/net/handshake.h"
#include "core/util/error.h"
#include "core/util/text.h"

namespace crosstalk::discovery {
namespace {

// What the workloads so far need on one host.
struct HostNeeds {
  Bytes memory = 0;
  std::uint64_t sockets = 0;
  std::map<std::string, std::uint64_t> queue_pairs;  // The keys are names of NICs.
};

// Of the exchanges that share their links, this returns the one with the most channels.
std::map<std::uint32_t, collectives::Exchange> link_sets_of(const WorkloadPlan& collective) {
  std::map<std::uint32_t, collectives::Exchange> sets;
  for (const collectives::Exchange& exchange : collectives::iteration_of(collective).exchanges) {
    collectives::Exchange& widest =
        sets.try_emplace(exchange.first_channel, exchange).first->second;
    if (channel_count(exchange.shape) > channel_count(widest.shape)) {
      widest = exchange;
    }
  }
  return sets;
}

class CapacityCheck {
 public:
  CapacityCheck(const Plan& plan, const Testbed& testbed)
      : plan_(plan), testbed_(testbed), needs_(plan.hosts.size()) {}

  void add(const WorkloadPlan& workload) {
    workload.visit([&](const CollectiveSpec& spec) { add_collective(workload, spec); },
                   [&](const ShuffleSpec& spec) { add_shuffle(workload, spec); },
                   [](const ProbeSpec&) {});
  }

 private:
  const AgentLimits& limits_of(const Rank& rank) const {
    return testbed_.host_ports.at(rank.host).limits;
  }

  [[noreturn]] void refuse(const WorkloadPlan& workload, const Rank& rank, std::string_view need,
                           std::string_view limit, std::string_view remedy) const {
    fail("{}: the plan needs {} on {}, and the limit is {}; {}", workload.name, need,
         plan_.hosts[rank.host].name, limit, remedy);
  }

  // The text of a limit that the host would report.
  std::string host_limit(const std::string& amount) const {
    return testbed_.is_assumed ? amount + " on the very large host that a dry run assumes" : amount;
  }

  void add_sockets(const WorkloadPlan& workload, const Rank& rank, std::uint64_t count) {
    const std::uint64_t total = needs_[rank.host].sockets += count;
    if (const std::uint64_t limit = limits_of(rank).open_files; total > limit) {
      refuse(workload, rank, count_of(total, "socket"), host_limit(count_of(limit, "open file")),
             "raise the agent's `ulimit -n`, or use fewer hosts, `connections` or `channels`");
    }
  }

  void add_queue_pairs(const WorkloadPlan& workload, const Rank& rank, std::uint64_t count,
                       std::string_view remedy) {
    const AgentLimits& limits = limits_of(rank);
    const bool has_device = rank.port && !rank.port->rdma_device.empty();
    const std::uint64_t total =
        needs_[rank.host].queue_pairs[has_device ? rank.port->rdma_device : rank.nic] += count;
    if (total > limits.queue_pairs) {
      refuse(workload, rank, count_of(total, "queue pair") + " of one NIC",
             host_limit(std::to_string(limits.queue_pairs)), remedy);
    }
    if (const std::uint64_t entries = count / workload.threads * kCompletionsPerQueuePair;
        entries > limits.completion_queue_entries) {
      refuse(workload, rank, fmt::format("{} entries in one completion queue", entries),
             host_limit(std::to_string(limits.completion_queue_entries)), remedy);
    }
  }

  void add_collective(const WorkloadPlan& workload, const CollectiveSpec& spec) {
    std::map<std::uint32_t, std::uint64_t> ranks_on_host;
    for (const Rank& rank : workload.ranks) {
      ++ranks_on_host[rank.host];
    }
    const bool uses_host_bus = ranks_on_host.size() > 1 && !workload.has_ring_per_rail();
    const auto link_sets = link_sets_of(workload);
    for (const Rank& rank : workload.ranks) {
      HostNeeds& needs = needs_[rank.host];
      std::uint64_t links = 0;
      for (const auto& [first_channel, exchange] : link_sets) {
        // Links within a host are left out. There is one link in each direction for each peer.
        const std::uint64_t local = divide_up<std::uint64_t>(
            uses_host_bus ? ranks_on_host[rank.host] : 1, exchange.groups.stride);
        const std::uint64_t peers =
            exchange.shape.op == Op::alltoall
                ? exchange.groups.size - std::min<std::uint64_t>(local, exchange.groups.size)
                : 1;
        const std::uint64_t count = 2 * peers * collectives::channel_count(exchange.shape);
        links += count;
        needs.memory += count * exchange.staging().bytes();
      }
      if (needs.memory > limits_of(rank).memory) {
        refuse(workload, rank,
               fmt::format("at least {} of staging memory", format_size(needs.memory)),
               host_limit(format_size(limits_of(rank).memory)), "use fewer ranks or `channels`");
      }
      if (workload.uses_rdma()) {
        add_queue_pairs(workload, rank, links * spec.verbs.queue_pairs,
                        "use fewer ranks, `channels` or `queue_pairs`");
      } else {
        add_sockets(workload, rank, links);
      }
    }
  }

  void add_shuffle(const WorkloadPlan& workload, const ShuffleSpec& spec) {
    const std::uint64_t senders = sender_count(workload) / workload.rails;
    const auto receivers =
        static_cast<std::uint64_t>(std::ranges::count(workload.ranks, true, &Rank::receives)) /
        workload.rails;
    for (const Rank& rank : workload.ranks) {
      const std::uint64_t peers = (rank.sends ? receivers : 0) + (rank.receives ? senders : 0) -
                                  (rank.sends && rank.receives ? 2 : 0);
      if (workload.uses_rdma()) {
        add_queue_pairs(workload, rank, peers * spec.connections,
                        "use fewer hosts or `connections`");
        continue;
      }
      // Connections to different peers may have the same source port.
      const PortRange range =
          (rank.port && rank.port->shared ? kSharedAddressPorts : kDefaultPorts).source;
      if (const std::uint32_t ports = range.last - range.first + 1U;
          rank.sends && spec.connections > ports) {
        refuse(workload, rank, count_of(spec.connections, "TCP source port"),
               fmt::format("{} (from {} to {})", ports, range.first, range.last),
               "use fewer `connections`");
      }
      if (rank.transport_kind == TransportKind::kernel) {
        add_sockets(workload, rank, peers * spec.connections);
      }
    }
  }

  const Plan& plan_;
  const Testbed& testbed_;
  std::vector<HostNeeds> needs_;  // Indexed by host.
};

}  // namespace

void require_capacity(const Plan& plan, const Testbed& testbed) {
  if (!plan.loads) {
    return;
  }
  CapacityCheck check(plan, testbed);
  for (const WorkloadPlan& workload : plan.workloads) {
    check.add(workload);
  }
}

}  // namespace crosstalk::discovery
