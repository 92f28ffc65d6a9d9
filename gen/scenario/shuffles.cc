#include <algorithm>
#include <cmath>
#include <map>

#include "core/model/volumes.h"
#include "core/util/error.h"
#include "core/util/random.h"
#include "core/util/text.h"
#include "etl/burst_tracker.h"
#include "gen/scenario/pacing.h"
#include "gen/scenario/transfers.h"
#include "gen/scenario/workload_keys.h"

namespace crosstalk::scenario {
namespace {

using RankKey = std::pair<std::uint32_t, std::string>;
using Ranks = std::optional<std::vector<Rank>>;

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

// Leaves the workload without ranks if they are bad.
void place(Section& section, const ParseContext& context, const Ranks& senders,
           const Ranks& receivers, WorkloadPlan& workload) {
  TransportKind engine = TransportKind::dpdk;
  section.read("engine", engine, parse_engine);
  if (senders && receivers) {
    workload.ranks = merge_roles(*senders, *receivers);
    for (Rank& rank : workload.ranks) {
      rank.transport_kind = context.engines[rank.host].value_or(engine);
      // A lone receiver has nobody to send to.
      rank.sends &= !rank.receives || receivers->size() > 1;
    }
    if (sender_count(workload) == 0 || receivers->empty() || workload.ranks.size() < 2) {
      section.report(
          section.has("from") ? "from" : "hosts",
          "a shuffle needs at least 2 ranks, one to send and another to receive; list more hosts");
      workload.ranks.clear();
    }
  }
  read_nic(section, workload.ranks);
  section.read("vrf", workload.vrf, parse_name);
  allow_if(section, "vrf",
           std::ranges::count(workload.ranks, TransportKind::dpdk, &Rank::transport_kind) == 0,
           R"(DPDK knows no VRF of the kernel's; set engine = "kernel", or give the agent a )"
           "--dpdk-port on that VRF's VLAN and pick it with `nic`");
}

void read_spread(Section& section, const ParseContext& context, const WorkloadPlan& workload,
                 ShuffleSpec& spec) {
  std::vector<std::uint32_t> receivers;
  for (std::uint32_t rank = 0; rank < workload.ranks.size(); ++rank) {
    if (workload.ranks[rank].receives) {
      receivers.push_back(rank);
    }
  }
  section.read("skew", [&](const std::string& text) {
    if (const double factor = parse_factor(text); factor > 1 && peers_of(workload) > 1) {
      const std::uint64_t draw = derive_seed(context.seed, context.earlier.size());
      spec.skew = Skew{factor, receivers[draw % receivers.size()]};
    }
  });
  section.read("incast", spec.incast, parse_boolean);
  if (spec.incast && is_replaced(section, "skew", "incast")) {
    spec.skew.reset();
  } else {
    allow_if(section, "skew", !spec.incast, "under incast one receiver gets all; remove this key");
  }
}

// `size_key` is the one that set the burst.
void check_division(Section& section, std::string_view size_key, const WorkloadPlan& workload,
                    const ShuffleSpec& spec) {
  if (workload.ranks.empty()) {
    return;
  }
  if (spec.burst > 0 && spec.burst < min_burst(workload, spec)) {
    section.report(
        size_key,
        fmt::format("{} cannot be divided among {}; make it larger", format_size(spec.burst),
                    count_of(Bytes{spec.connections} * peers_of(workload), "connection")));
  }
  if (const Bytes maximum = Bytes{spec.connections} * (workload.ranks.size() - 1);
      maximum < workload.threads) {
    section.report("threads",
                   fmt::format("a rank has only {} for them; write {}, or raise `connections`",
                               count_of(maximum, "connection"), maximum));
  }
}

// Storage is the first host, and the trainers are the rest, unless the table says otherwise.
void place_ingest(Section& section, const ParseContext& context, WorkloadPlan& workload) {
  const std::vector<Rank>& all = context.host_list.ranks;
  const auto others_than = [&](const std::vector<Rank>& taken) {
    std::vector<Rank> others;
    std::ranges::copy_if(all, std::back_inserter(others), [&](const Rank& rank) {
      return std::ranges::count(taken, rank.host, &Rank::host) == 0;
    });
    return others;
  };
  const std::vector<Rank> first(all.begin(), all.begin() + (all.empty() ? 0 : 1));
  const Ranks storage = read_ranks(section, "from", context.host_list, first);
  const Ranks trainers =
      read_ranks(section, "to", context.host_list, others_than(storage.value_or(first)));
  place(section, context, storage, trainers, workload);
}

void read_batches(Section& section, const Timing& timing, std::uint32_t senders,
                  ShuffleSpec& spec) {
  constexpr std::uint32_t kMaxCount = 1'000'000;
  Ingest ingest;
  std::uint32_t batch = 32;
  section.require("gpus", "128");
  section.require("samples", "500");
  section.require("sample_size", R"("1MB")");
  section.read("gpus", ingest.gpus, between(1U, kMaxCount));
  section.read("samples", ingest.samples_per_second, parse_number);
  section.read("sample_size", ingest.sample_size,
               [](const std::string& text) { return parse_size_up_to(text, kLargestBurst); });
  section.read("batch", batch, between(1U, kMaxCount));
  section.read("prefetch", spec.in_flight, between(1U, etl::BurstTracker::kMaxInFlight));
  spec.ingest = ingest;
  if (ingest.gpus == 0 || ingest.samples_per_second == 0 || senders == 0) {
    return;
  }
  const double seconds = batch / ingest.samples_per_second;
  const double burst = static_cast<double>(ingest.sample_size) * batch * ingest.gpus / senders;
  if (seconds > to_seconds(timing.phase) || burst > static_cast<double>(kLargestBurst)) {
    section.report("batch", fmt::format("a batch of {} is too large for a phase of {}; write a "
                                        "smaller `batch`, or lengthen plan.phase",
                                        batch, format_duration(timing.phase)));
  } else if (from_seconds(seconds) < kMinPeriod) {
    section.report("batch", fmt::format("a batch of {} lasts under {}; write a larger `batch`",
                                        batch, format_duration(kMinPeriod)));
  } else {
    spec.every = from_seconds(seconds);
    spec.burst = static_cast<Bytes>(std::ceil(burst));
  }
}

}  // namespace

TransportKind parse_engine(const std::string& text) {
  return one_of<TransportKind>({{"dpdk", TransportKind::dpdk}, {"kernel", TransportKind::kernel}})(
      text);
}

WorkloadPlan read_shuffle(Section& section, const ParseContext& context) {
  WorkloadPlan workload = read_load(section, "shuffle");
  const HostList& host_list = context.host_list;
  const auto members = read_ranks(section, "hosts", host_list, host_list.ranks);
  const auto senders = read_ranks(section, "from", host_list, members);
  const auto receivers = read_ranks(section, "to", host_list, members);
  if (section.has("hosts") && (section.has("from") || section.has("to"))) {
    section.report("hosts", "give either `hosts`, or `from` and `to`");
  }
  place(section, context, senders, receivers, workload);
  ShuffleSpec spec;
  read_transfers(section, workload, spec);
  read_spread(section, context, workload, spec);
  read_pacing(section, context, workload, spec);
  check_division(section, "burst", workload, spec);
  workload.spec = spec;
  return workload;
}

WorkloadPlan read_ingest(Section& section, const ParseContext& context) {
  WorkloadPlan workload = read_load(section, "ingest");
  place_ingest(section, context, workload);
  ShuffleSpec spec;
  read_transfers(section, workload, spec);
  read_batches(section, context.timing, sender_count(workload), spec);
  section.read("rate", spec.rate, parse_rate);
  check_division(section, "sample_size", workload, spec);
  workload.spec = spec;
  return workload;
}

}  // namespace crosstalk::scenario
