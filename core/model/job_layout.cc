#include "core/model/job_layout.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

#include "core/model/collective_traffic.h"
#include "core/model/shuffle_rails.h"
#include "core/util/error.h"
#include "core/util/text.h"

namespace crosstalk {
namespace {

using RanksByHost = std::vector<std::vector<Rank>>;

RanksByHost available_nics(const WorkloadPlan& job,
                           std::span<const std::vector<std::string>> nics_by_host) {
  RanksByHost by_host;
  std::map<std::uint32_t, std::size_t> positions;
  for (const Rank& listed : job.ranks) {
    const std::size_t position = positions.try_emplace(listed.host, by_host.size()).first->second;
    by_host.resize(positions.size());
    if (!listed.nic.empty() || nics_by_host.empty()) {
      by_host[position].push_back(listed);
      continue;
    }
    for (const std::string& nic : nics_by_host[listed.host]) {
      by_host[position].emplace_back(listed).nic = nic;
    }
  }
  return by_host;
}

// The kinds of traffic that a layout keeps on the network count first, and then its size.
auto merit_of(const ParallelLayout& layout) {
  const int kinds = (layout.pp > 1 ? 1 : 0) +
                    (layout.crosses_hosts({layout.dp, layout.tp}) ? 1 : 0) +
                    (layout.crosses_hosts({layout.ep, layout.tp}) ? 1 : 0);
  return std::tuple{kinds, layout.gpus(), layout.ep, layout.pp};
}

// With fewer NICs on a host, a share of each tensor group stands for the whole of it.
ParallelLayout with_fewer_nics(ParallelLayout layout, std::size_t nics) {
  const std::uint32_t gpus = layout.gpus_per_host;
  while (layout.gpus_per_host > nics || gpus % layout.gpus_per_host != 0) {
    --layout.gpus_per_host;
  }
  layout.tp /= std::gcd(layout.tp, gpus / layout.gpus_per_host);
  return layout;
}

// Returns the best layout that fills two or more of the hosts, with no degree above `limit`'s.
std::optional<ParallelLayout> scaled_layout(const ParallelLayout& limit, std::size_t hosts) {
  std::optional<ParallelLayout> best;
  const std::uint64_t capacity = hosts * limit.gpus_per_host;
  ParallelLayout layout = limit;
  for (layout.pp = 1; layout.pp <= limit.pp; ++layout.pp) {
    for (layout.dp = 1; layout.dp <= limit.dp && layout.gpus() <= capacity; ++layout.dp) {
      layout.ep = std::gcd(limit.ep, layout.dp);
      if (layout.gpus() > layout.gpus_per_host && layout.gpus() % layout.gpus_per_host == 0 &&
          (!best || merit_of(layout) > merit_of(*best))) {
        best = layout;
      }
    }
  }
  return best;
}

// Returns the largest data-parallel degree that the hosts could hold, or else the smallest.
std::uint32_t dp_that_fills(const ParallelLayout& layout, std::size_t hosts) {
  const std::uint32_t replica = layout.tp * layout.pp;
  const std::uint32_t unit =
      std::lcm(layout.ep, layout.gpus_per_host / std::gcd(replica, layout.gpus_per_host));
  const auto fitting = static_cast<std::uint32_t>(hosts * layout.gpus_per_host / replica);
  return std::max(fitting - fitting % unit, unit);
}

void require_valid_list(const Job& job) {
  std::uint64_t calls = 0;
  for (std::size_t number = 1; const ListedOperation& operation : job.operations) {
    const auto [size, stride] = operation.groups;
    if (job.full.dp % (std::uint64_t{std::max(size, 1U)} * stride) != 0) {
      fail(
          "operation {} cannot divide {} into groups with its `ranks` and `stride`; make their "
          "product divide `gpus`",
          number, count_of(job.full.dp, "GPU"));
    }
    calls += operation.repeat;
    ++number;
  }
  if (job.operations.size() > kMaxListedOperations || calls > kMaxCallsInStep) {
    fail("a step can list {} operations, which run {} times in all; combine small ones",
         kMaxListedOperations, kMaxCallsInStep);
  }
}

ParallelLayout layout_on(const Job& job, std::size_t hosts, std::size_t nics) {
  const ParallelLayout& full = job.full;
  const std::uint64_t needed = full.gpus() / full.gpus_per_host;
  if (full.gpus() <= full.gpus_per_host) {
    fail(
        "the job has {}, so all of its traffic stays within one host; raise `{}`, or lower "
        "`gpus_per_host`",
        describe_layout(job, full), job.model ? "dp" : "gpus");
  }
  if (full.gpus() % full.gpus_per_host != 0) {
    fail("the job has {}, which do not fill whole hosts; correct `gpus_per_host`",
         describe_layout(job, full));
  }
  if (needed <= hosts && full.gpus_per_host <= nics) {
    return full;
  }
  const std::string shortage =
      fmt::format("the job needs {} with {} each, and there are {} with {}",
                  count_of(needed, "host"), count_of(full.gpus_per_host, "NIC"), hosts, nics);
  if (!job.may_scale_down) {
    fail("{}; list more hosts, or add the line scale_down = true", shortage);
  }
  const auto scaled = scaled_layout(with_fewer_nics(full, nics), hosts);
  if (!scaled) {
    fail("{}, which cannot hold even one tensor group on two hosts or more; list more hosts",
         shortage);
  }
  return *scaled;
}

}  // namespace

void place_job(std::span<const Host> hosts, WorkloadPlan& job,
               std::span<const std::vector<std::string>> nics_by_host) {
  auto& spec = std::get<CollectiveSpec>(job.spec);
  Job placed = spec.job.value_or(Job{});
  RanksByHost by_host = available_nics(job, nics_by_host);
  placed.full.dp = placed.full.dp > 0 ? placed.full.dp : dp_that_fills(placed.full, by_host.size());
  require_valid_list(placed);
  const auto [fewest, most] = std::ranges::minmax(by_host, {}, &std::vector<Rank>::size);
  if (fewest.size() < std::min<std::size_t>(most.size(), placed.full.gpus_per_host)) {
    refuse_unequal_nics(hosts[fewest.front().host], fewest.size(), hosts[most.front().host],
                        most.size());
  }
  placed.layout = layout_on(placed, by_host.size(), fewest.size());
  job.rails = placed.layout.gpus_per_host;
  job.every_nic = false;
  job.ranks.clear();
  for (std::uint32_t rank = 0; rank < placed.layout.gpus(); ++rank) {
    job.ranks.push_back(by_host[rank / job.rails][rank % job.rails]);
    job.ranks.back().rail = rank % job.rails;
  }
  spec.job = std::move(placed);
  spec.size = CollectiveTraffic(job).bytes_per_nic();
  if (spec.size == 0) {
    fail(
        "every operation of the job stays within a host, so nothing would cross the network; "
        "check `gpus_per_host`, and the operations' `ranks` and `stride`");
  }
}

void place_job_on_assumed_nics(std::span<const Host> hosts, WorkloadPlan& job) {
  if (job.job() == nullptr || !job.every_nic) {
    return;
  }
  std::vector<std::string> nics;
  while (nics.size() < job.job()->full.gpus_per_host) {
    nics.push_back(fmt::format("nic{}", nics.size()));
  }
  place_job(hosts, job, std::vector(hosts.size(), nics));
}

std::string describe_layout(const Job& job, const ParallelLayout& layout) {
  const std::string degrees =
      fmt::format(" (tp {}, pp {}, dp {}{})", layout.tp, layout.pp, layout.dp,
                  job.full.ep > 1 ? fmt::format(", ep {}", layout.ep) : "");
  return fmt::format("{}{}, {} on each host", count_of(layout.gpus(), "GPU"),
                     job.model ? degrees : "", layout.gpus_per_host);
}

}  // namespace crosstalk
