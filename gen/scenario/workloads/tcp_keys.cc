#include "gen/scenario/workloads/tcp_keys.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "core/model/shuffle_rails.h"
#include "core/model/volumes.h"
#include "core/util/text.h"

namespace crosstalk::scenario {
namespace {

// By default a block is this fraction of `bytes_in_flight`, as in Spark.
constexpr Bytes kBlocksInFlight = 5;

// Returns one rank for each host and NIC that is a sender, a receiver or both.
std::vector<Rank> merge_roles(const std::vector<Rank>& senders,
                              const std::vector<Rank>& receivers) {
  std::vector<Rank> ranks;
  std::map<std::pair<std::uint32_t, std::string>, std::size_t> index_by_nic;
  const auto rank_for = [&](const Rank& listed) -> Rank& {
    const auto [entry, added] = index_by_nic.try_emplace({listed.host, listed.nic}, ranks.size());
    if (added) {
      ranks.push_back({.host = listed.host, .nic = listed.nic, .sends = false, .receives = false});
    }
    return ranks[entry->second];
  };
  for (const Rank& sender : senders) {
    rank_for(sender).sends = true;
  }
  for (const Rank& receiver : receivers) {
    rank_for(receiver).receives = true;
  }
  return ranks;
}

void make_tcp_ranks(Section& section, const ParseContext& context, TcpInput& input) {
  if (!input.senders || !input.receivers) {
    return;
  }
  const std::size_t receiver_count = input.receivers->size();
  WorkloadPlan& workload = input.workload;
  workload.ranks = merge_roles(*input.senders, *input.receivers);
  for (Rank& rank : workload.ranks) {
    // The two TCP engines can be mixed, but RDMA cannot talk to either.
    rank.transport_kind = input.engine == TransportKind::rdma
                              ? input.engine
                              : context.engines[rank.host].value_or(input.engine);
    // A rank that is the only receiver has nobody to send to.
    rank.sends &= !rank.receives || receiver_count > 1;
  }
  if (sender_count(workload) == 0 || receiver_count == 0 || workload.ranks.size() < 2) {
    section.report(
        section.has("from") ? "from" : "hosts",
        "a shuffle needs at least 2 ranks, one to send and another to receive; list more hosts");
    workload.ranks.clear();
  }
}

// The defaults that a preset gives. docs/reference/workloads.md has the source of each figure.
ShuffleSpec preset_defaults(const std::string& preset, const WorkloadPlan& workload) {
  if (preset == "spark") {
    return {.connections = 1, .pull = true, .bytes_in_flight = 48 * kMiB};
  }
  if (preset == "ray") {
    return {.connections = 4, .block = 5 * kMiB, .bytes_in_flight = 2 * kGiB};
  }
  if (preset == "dask") {
    constexpr std::uint32_t kConcurrentMessages = 10;  // Each needs a connection of its own.
    return {.connections = divide_up(kConcurrentMessages, max_receivers_per_sender(workload)),
            .block = 2 * kMiB,
            .bytes_in_flight = kConcurrentMessages * 2 * kMiB};
  }
  return {.connections = round_up(ShuffleSpec{}.connections, workload.threads)};
}

void apply_preset(const Section& section, const WorkloadPlan& workload, ShuffleSpec& spec) {
  const ShuffleSpec defaults = preset_defaults(spec.preset, workload);
  section.set_default("connections", spec.connections, defaults.connections);
  section.set_default("mode", spec.pull, defaults.pull);
  section.set_default("block", spec.block, defaults.block);
  section.set_default("bytes_in_flight", spec.bytes_in_flight, defaults.bytes_in_flight);
}

// Threads divide `bytes_in_flight` evenly, and each thread's part must hold at least one block.
void fit_block_size(Section& section, std::uint32_t threads, ShuffleSpec& spec) {
  if (!spec.bytes_in_flight) {
    return;
  }
  const Bytes per_thread = *spec.bytes_in_flight / threads;
  const Bytes block =
      spec.block.value_or(std::max<Bytes>(*spec.bytes_in_flight / kBlocksInFlight, 1));
  if (per_thread == 0 || (section.was_read("block") && block > per_thread)) {
    section.report("bytes_in_flight",
                   fmt::format("each thread needs room for a block; write bytes_in_flight = {} or "
                               "more, or a smaller `block`",
                               block * threads));
  }
  spec.block = std::min(block, per_thread);
}

}  // namespace

Bytes parse_burst_size(const std::string& text) { return parse_size_up_to(text, kMaxBurstSize); }

KeyTable tcp_keys(TcpInput& input) {
  ShuffleSpec& spec = input.spec;
  const std::vector<std::string> presets{"spark", "ray", "dask"};
  ChoiceParser<TransportKind> engines = engine_choices();
  engines.names.emplace_back(name_of(TransportKind::rdma));
  engines.values.push_back(TransportKind::rdma);
  return {
      {"engine", into(input.engine, engines),
       "crosstalk's own TCP over DPDK, the kernel's TCP, or RDMA writes. Over DPDK each thread has "
       "one of the "
       "port's queues, so all DPDK workloads need the same number of `threads`."},
      {"nic", into_nics(input.nics),
       "The interface, DPDK port or RDMA device of every rank for which the host list names none. "
       "With several, "
       R"(written as `"eth[0-7]"`, a list or `"all"`, the workload runs )"
       "[on each rail](paths.md#a-shuffle-on-every-rail).",
       "the agent's choice"},
      {"vrf", into(input.workload.vrf, parse_name),
       "The kernel engine uses the interface in this VRF. The agent must have that interface among "
       "its `--nic` flags."},
      {"rate", into(spec.rate, parse_rate),
       "The maximum payload rate of each sender. Data is handed to TCP evenly, as an application "
       "would, so TCP may still send it in a burst after a stall."},
      {"preset", into(spec.preset, ChoiceParser<std::string>{presets, presets}),
       "Takes the defaults of `connections`, `mode`, `block` and `bytes_in_flight` from a "
       "[real pipeline](workloads.md). Keys that you set take precedence."},
      {"connections", into(spec.connections, between(1U, 10'000U)),
       "The number of connections, or of queue pairs, from each sender to each receiver.",
       "{}, rounded up to a multiple of `threads`"},
      {"mode", into(spec.pull, one_of<bool>({{"push", false}, {"pull", true}})),
       R"(With `"pull"`, the receiver requests each block.)"},
      {"block", into(spec.block, parse_burst_size),
       "The amount of data that is confirmed or requested at once, and the size of an RDMA write, "
       "up to 1 MiB. Without this key and "
       "`bytes_in_flight`, a connection's whole part of a burst is one block.",
       "a fifth of `bytes_in_flight`"},
      {"bytes_in_flight", into(spec.bytes_in_flight, parse_burst_size),
       R"(The maximum unconfirmed data of each sender or, with `"pull"`, the maximum data that )"
       "each receiver has requested.",
       "no limit"},
      {"congestion", into(spec.congestion, named<Congestion>()),
       "The congestion control. DCTCP is for a class whose switches mark ECN.",
       R"(`"cubic"` if any host uses DPDK; otherwise, or where the kernel forbids CUBIC, the kernel's default)"},
      {"ecn", into(spec.ecn, parse_boolean),
       "Whether CUBIC negotiates ECN. A host with the kernel engine then needs "
       "`net.ipv4.tcp_ecn=1`.",
       "{}, or `true` with DCTCP"},
  };
}

void apply_tcp_keys(Section& section, const ParseContext& context, TcpInput& input) {
  make_tcp_ranks(section, context, input);
  const WorkloadPlan& workload = input.workload;
  ShuffleSpec& spec = input.spec;
  section.allow_only_if(
      "vrf", !workload.uses_dpdk(),
      R"(DPDK cannot use the kernel's VRFs; set engine = "kernel", or give the agent a )"
      "--dpdk-port on that VRF's VLAN and pick it with `nic`");
  for (const char* key : {"vrf", "congestion", "ecn"}) {
    section.allow_only_if(key, input.engine != TransportKind::rdma,
                          "this applies only to TCP; remove this key, or choose another `engine`");
  }
  apply_preset(section, workload, spec);
  fit_block_size(section, workload.threads, spec);
  if (spec.congestion == Congestion::dctcp) {
    section.set_default("ecn", spec.ecn, true);
    section.allow_only_if("ecn", spec.ecn,
                          R"(DCTCP requires ECN; remove this key, or set congestion = "cubic")");
  }
}

void check_divisible(Section& section, std::string_view size_key, const TcpInput& input) {
  const WorkloadPlan& workload = input.workload;
  const ShuffleSpec& spec = input.spec;
  if (workload.ranks.empty()) {
    return;
  }
  if (spec.burst > 0 && spec.burst < min_burst(workload, spec)) {
    section.report(
        size_key,
        fmt::format(
            "{} cannot be divided among {}; make it larger", format_size(spec.burst),
            count_of(Bytes{spec.connections} * max_receivers_per_sender(workload), "connection")));
  }
  if (const Bytes connections = Bytes{spec.connections} * (workload.ranks.size() - 1);
      connections < workload.threads) {
    section.report("threads", fmt::format("each thread needs a connection, but a rank has only {}; "
                                          "write {}, or raise `connections`",
                                          count_of(connections, "connection"), connections));
  }
}

WorkloadPlan place_on_rails(Section& section, const ParseContext& context, TcpInput input) {
  WorkloadPlan workload = std::move(input.workload);
  workload.spec = input.spec;
  const std::vector<std::string>& nics = input.nics;
  const auto unnamed = std::ranges::count(workload.ranks, "", &Rank::nic);
  if (nics.empty() || unnamed == 0) {
    return workload;
  }
  if (nics.size() == 1 && nics.front() != "all") {
    set_default_nic(workload.ranks, nics.front());
  } else if (unnamed < std::ssize(workload.ranks)) {
    section.report("nic",
                   "every host must be on every rail, but the host list names the NICs of some; "
                   "remove those names, or give one NIC here");
  } else if (nics.front() == "all") {
    workload.every_nic = true;  // The agents have yet to list their NICs.
  } else {
    const std::vector<Host>& hosts = context.host_list.hosts;
    spread_over_rails(hosts, workload, std::vector(hosts.size(), nics));
  }
  return workload;
}

}  // namespace crosstalk::scenario
