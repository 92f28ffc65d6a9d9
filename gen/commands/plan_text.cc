#include "gen/commands/plan_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <span>
#include <vector>

#include "analysis/format/table.h"
#include "analysis/format/text_format.h"
#include "analysis/verdict/forecast.h"
#include "core/model/description.h"
#include "core/model/job_layout.h"
#include "core/model/shuffle_size.h"
#include "core/model/thread_count.h"
#include "core/model/volumes.h"
#include "core/util/text.h"
#include "gen/commands/job_text.h"
#include "gen/discovery/capacity.h"
#include "gen/discovery/choose_threads.h"
#include "gen/discovery/make_plan.h"

namespace crosstalk::controller {
namespace {

constexpr std::size_t kMaxRanksShown = 32;

std::vector<std::string> transfer_details(const ShuffleSpec& spec) {
  std::vector<std::string> parts{
      count_of(spec.connections, "connection") + " to each peer",
      fmt::format("{}{} in flight", count_of(spec.in_flight, spec.ingest ? "read" : "burst"),
                  spec.peak_profile || spec.ingest ? " of " + format_size(spec.burst) : "")};
  if (spec.pull || spec.block) {
    parts.push_back((spec.pull ? "pulled" : "pushed") +
                    (spec.block ? " in blocks of " + format_size(*spec.block) : ""));
  }
  if (spec.bytes_in_flight) {
    parts.push_back(fmt::format("up to {} at once", format_size(*spec.bytes_in_flight)));
  }
  if (spec.congestion) {
    parts.emplace_back(name_of(*spec.congestion));
  }
  if (spec.ecn) {
    parts.emplace_back("with ECN");
  }
  return parts;
}

std::string shuffle_details(const Plan& plan, const WorkloadPlan& workload,
                            const ShuffleSpec& spec) {
  std::vector<std::string> parts = transfer_details(spec);
  if (spec.load) {
    parts.insert(
        parts.begin(),
        fmt::format("{} of each sender's link{}", format_share(*spec.load),
                    sender_link_rate(workload) ? "" : " (the run sizes it from the real speed)"));
  }
  if (spec.skew) {
    const Rank& hot = workload.ranks.at(spec.skew->hot_rank);
    parts.push_back(
        fmt::format("{:g}× as much to {}", spec.skew->factor,
                    workload.rails > 1 ? plan.hosts[hot.host].name : rank_name(plan, hot)));
  }
  if (spec.once_per_phase) {
    parts.emplace_back("one burst in each phase, whose cost is scaled to the period");
  }
  if (spec.incast) {
    parts.emplace_back("each burst to one receiver");
  }
  if (spec.stragglers) {
    parts.push_back(fmt::format("{} late by {}", format_share(spec.stragglers->share),
                                format_duration(spec.stragglers->delay)));
  }
  if (spec.aim) {
    parts.push_back(fmt::format("beside {0} a burst as each of its steps begins to {1}",
                                plan.workloads.at(spec.aim->workload).name,
                                spec.aim->at_compute ? "compute" : "exchange"));
  }
  return join(parts, ", ");
}

std::string collective_details(const Plan& plan, const WorkloadPlan& workload,
                               const CollectiveSpec& spec) {
  if (spec.job) {
    return job_details(workload);
  }
  std::string text =
      fmt::format("{}, up to {}", name_of(spec.datatype), count_of(spec.channels, "channel"));
  if (spec.follows_nccl()) {
    text = fmt::format("{} with {}, as NCCL would choose; {}", spec.algorithm,
                       protocol_title(spec.protocol), text);
  }
  if (spec.channels_per_nic && can_rotate(spec)) {
    text += " per NIC";
  }
  if (spec.transport == TransportKind::rdma) {
    text += fmt::format(" of {}, credits on {}",
                        spec.balance == Balance::ethereal
                            ? "as few queue pairs as load the uplinks equally"
                            : count_of(spec.verbs.queue_pairs, "queue pair"),
                        format_dscp(spec.verbs.credit_dscp));
  }
  if (spec.op == Op::broadcast) {
    text += ", from " + rank_name(plan, workload.ranks.at(spec.root));
  }
  if (spec.step) {
    text += fmt::format(", {} of {}", count_of(spec.step->buckets, "bucket"),
                        format_size(spec.bucket()));
  }
  return text + (spec.always_reduce ? ", summing in every iteration" : "");
}

std::string workload_details(const Plan& plan, const WorkloadPlan& workload) {
  return workload.visit(
      [&](const CollectiveSpec& spec) { return collective_details(plan, workload, spec); },
      [&](const ShuffleSpec& spec) { return shuffle_details(plan, workload, spec); },
      [](const ProbeSpec&) { return std::string("each rank pings the next"); });
}

std::vector<std::string> rank_row(const Plan& plan, const Rank& rank) {
  std::vector<std::string> row{rank_name(plan, rank)};
  const Port port = rank.port.value_or(Port{});
  row.push_back(printable(port.name));
  row.push_back(printable(port.address));
  row.push_back(port.link_rate ? format_rate(*port.link_rate) : "rate unknown");
  row.push_back(fmt::format("MTU {}", port.mtu));
  row.push_back(printable(port.driver));
  row.push_back(printable(
      rank.transport_kind == TransportKind::rdma
          ? fmt::format("{} port {}, GID {}", port.rdma_device, port.rdma_port, port.gid_index)
          : port.congestion_control));
  if (!port.offloads.empty() || port.shared) {
    row.push_back(printable(join(port.offloads, ", ")) +
                  (port.shared ? "; shared with the kernel" : ""));
  }
  if (rank.leaf && plan.topology.leaves.size() > 1) {
    row.push_back("on " + plan.topology.leaves.at(*rank.leaf).name);
  }
  if (rank.sends != rank.receives) {
    row.emplace_back(rank.sends ? "sends" : "receives");
  }
  return row;
}

std::string ports_text(const Plan& plan, const WorkloadPlan& workload) {
  analysis::Table table(std::numeric_limits<std::size_t>::max());
  for (const Rank& rank :
       std::span{workload.ranks}.first(std::min(workload.ranks.size(), kMaxRanksShown))) {
    table.add_row(rank_row(plan, rank));
  }
  return table.text() +
         (workload.ranks.size() > kMaxRanksShown
              ? fmt::format("  and {} more\n", workload.ranks.size() - kMaxRanksShown)
              : "");
}

// A dry run knows no ports, so it shows this in place of ports_text().
std::string hosts_text(const Plan& plan, const WorkloadPlan& workload) {
  const auto names = [&](bool Rank::* role) {
    return list_briefly(rank_names_where(
        plan, workload, [&](std::size_t rank) { return workload.ranks[rank].*role; }));
  };
  const bool all_do_both = std::ranges::all_of(
      workload.ranks, [](const Rank& rank) { return rank.sends && rank.receives; });
  const bool agent_chooses =
      !workload.every_nic &&
      std::ranges::all_of(workload.ranks, [](const Rank& rank) { return rank.nic.empty(); });
  return analysis::paragraph(
      (all_do_both ? "on " + names(&Rank::sends)
                   : fmt::format("from {} to {}", names(&Rank::sends), names(&Rank::receives))) +
      (agent_chooses ? "; only one NIC of each host, which its agent chooses" : ""));
}

bool has_ports(const WorkloadPlan& workload) {
  return !workload.ranks.empty() && workload.ranks.front().port;
}

bool is_dry_run(const Plan& plan) { return std::ranges::none_of(plan.workloads, has_ports); }

bool lacks_a_link_rate(const Plan& plan) {
  return std::ranges::any_of(plan.hosts, [](const Host& host) { return !host.settings.link_rate; });
}

// Throws if the plan cannot fit on the hosts that a dry run assumes.
Plan plan_on_assumed_testbed(const Plan& requested) {
  const discovery::Testbed testbed = discovery::assumed_testbed(requested);
  Plan plan = discovery::choose_threads(discovery::make_plan(requested, testbed).plan, testbed);
  discovery::require_capacity(plan, testbed);
  return plan;
}

// What a dry run shows, and the plan with assumed ports that it was derived from.
struct DryRun {
  Plan shown;
  Plan assumed;
};

DryRun dry_run_of(Plan requested) {
  for (WorkloadPlan& workload : requested.workloads) {
    place_job_on_assumed_nics(requested.hosts, workload);
  }
  DryRun run{.assumed = plan_on_assumed_testbed(requested)};
  run.shown = discovery::with_threads_of(run.assumed, requested);
  for (std::size_t index = 0; WorkloadPlan & workload : run.shown.workloads) {
    const WorkloadPlan& fitted = run.assumed.workloads[index++];
    if (const CollectiveSpec* spec = fitted.collective();
        spec != nullptr && (spec->job || spec->follows_nccl())) {
      workload.spec = *spec;
    }
  }
  return run;
}

std::string format_warnings(const Plan& plan, bool speed_is_assumed) {
  std::string text;
  for (const std::string& warning : analysis::warnings_about(plan, speed_is_assumed)) {
    text += analysis::paragraph("Warning: " + warning, 0);
  }
  return text;
}

std::string threads_text(const Plan& plan, const WorkloadPlan& workload) {
  std::string count = count_of(workload.threads, "thread") + " a rank";
  if (workload.threads_reason == ThreadsReason::given) {
    return count;
  }
  const bool is_assumed = !has_ports(workload) && lacks_a_link_rate(plan);
  return fmt::format("{}, {}{}", count, describe(workload.threads_reason),
                     is_assumed ? " on links of " + format_rate(kAssumedLinkRate) : "");
}

std::string format_plan(const Plan& plan, const std::string& warnings) {
  const Timing& timing = plan.timing;
  const std::size_t phases = phases_of(plan).size();
  std::string text =
      fmt::format("{}: {}, seed {}{}\n", plan.name, count_of(plan.hosts.size(), "host"), plan.seed,
                  is_emulated(plan) ? ", emulated" : "");
  for (const WorkloadPlan& workload : plan.workloads) {
    text +=
        fmt::format("{}: {}\n  {}; {}\n{}", workload.name, describe(workload),
                    workload_details(plan, workload), threads_text(plan, workload),
                    has_ports(workload) ? ports_text(plan, workload) : hosts_text(plan, workload));
  }
  for (const SwitchPlan& each : plan.switches) {
    text += fmt::format("Switch counters: {}, every {}\n", each.url, format_duration(each.every));
  }
  for (const std::string& check : plan.checks) {
    text += fmt::format("Check: {}\n", printable(check));
  }
  return text + warnings +
         fmt::format(
             "Load: {} in {}, each {} of warm-up and {} measured: {}, and the time that the last "
             "samples take\n",
             count_of(phases, "phase"), count_of(timing.rounds, "round"),
             format_duration(timing.warmup), format_duration(timing.phase),
             format_duration((timing.warmup + timing.phase) * static_cast<std::int64_t>(phases)));
}

}  // namespace

Plan dry_run_plan(const Plan& requested) { return dry_run_of(requested).shown; }

std::string warnings_text(const Plan& plan) {
  return is_dry_run(plan) ? format_warnings(dry_run_of(plan).assumed, lacks_a_link_rate(plan))
                          : format_warnings(plan, false);
}

std::string plan_to_text(const Plan& plan) {
  if (!is_dry_run(plan)) {
    return format_plan(plan, warnings_text(plan));
  }
  const DryRun run = dry_run_of(plan);
  return format_plan(run.shown, format_warnings(run.assumed, lacks_a_link_rate(plan)));
}

}  // namespace crosstalk::controller
