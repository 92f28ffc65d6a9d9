#include "core/model/description.h"

#include <fmt/core.h>

#include <array>

#include "core/model/job_layout.h"
#include "core/model/shuffle_rails.h"
#include "core/util/text.h"

namespace crosstalk {
namespace {

std::string describe_load(const CollectiveSpec& spec) {
  if (spec.job && spec.step) {
    return fmt::format("steps of {} compute and up to {} from each NIC",
                       format_duration(spec.step->compute), format_size(spec.size));
  }
  constexpr auto kOpTitles = std::to_array<std::string_view>(
      {"All-Reduce", "All-Gather", "Reduce-Scatter", "All-to-All", "Broadcast", "Send-Receive"});
  const std::string exchange =
      fmt::format("{}{}{}{} of {}", spec.skew > 1 || !spec.matrix.empty() ? "uneven " : "",
                  spec.protocol == Protocol::simple ? "" : protocol_title(spec.protocol) + " ",
                  spec.algorithm == CollectiveSpec{}.algorithm ? "" : spec.algorithm + " ",
                  spec.is_fsdp() ? "FSDP" : kOpTitles.at(static_cast<std::size_t>(spec.op)),
                  format_size(spec.size));
  return spec.step ? fmt::format("steps of {} compute {} {}", format_duration(spec.step->compute),
                                 spec.step->overlap ? "overlapping" : "and", exchange)
                   : exchange;
}

std::string describe_bursts(const ShuffleSpec& spec) {
  if (!spec.every) {
    return format_size(spec.burst) + " back to back";
  }
  if (!spec.stages.empty()) {
    return fmt::format("{} every {}", count_of(spec.stages.size(), "stage"),
                       format_duration(*spec.every));
  }
  if (const auto& profile = spec.peak_profile) {
    return fmt::format("{}, and {} for {} in every {},", format_rate(profile->steady),
                       format_rate(profile->peak), format_duration(profile->peak_duration),
                       format_duration(*spec.every));
  }
  return fmt::format("{} every {}{}", format_size(spec.burst), format_duration(*spec.every),
                     spec.random_arrivals ? " on average" : "");
}

std::string describe_load(const ShuffleSpec& spec) {
  std::string text = fmt::format("{}{}shuffle of {}", spec.preset, spec.preset.empty() ? "" : " ",
                                 describe_bursts(spec));
  if (const auto& ingest = spec.ingest) {
    text = fmt::format("ingest of {} × {:g} samples/s × {}", count_of(ingest->gpus, "GPU"),
                       ingest->samples_per_second, format_size(ingest->sample_size));
  }
  if (spec.rate) {
    text += spec.staging ? fmt::format(" through {} drained at {}", format_size(*spec.staging),
                                       format_rate(*spec.rate))
                         : " at up to " + format_rate(*spec.rate);
  }
  return text;
}

std::string describe_load(const ProbeSpec& spec) {
  return "ping every " + format_duration(spec.every);
}

std::string describe_ranks(const WorkloadPlan& workload) {
  const CollectiveSpec* spec = workload.collective();
  if (const Job* job = workload.job()) {
    return describe_layout(*job, job->layout) +
           (job->is_scaled_down() ? ", scaled down from " + count_of(job->full.gpus(), "GPU") : "");
  }
  std::string text = count_of(workload.ranks.size(), "rank");
  if (workload.every_nic) {
    text = "a rank on each NIC of " + count_of(workload.ranks.size(), "host");
  } else if (workload.has_ring_per_rail()) {
    text = fmt::format("{} on each of {}", count_of(workload.ring_size(), "rank"),
                       count_of(workload.rails - workload.lost_rails.size(), "rail"));
  } else if (workload.shuffle_rails() > 1) {
    text = fmt::format("{} on each of {} rails", count_of(ranks_per_rail(workload), "rank"),
                       workload.rails);
  }
  if (spec == nullptr) {
    return text;
  }
  if (spec->placement == Placement::leaf || spec->placement == Placement::random) {
    text += fmt::format(" in {} order", name_of(spec->placement));
  }
  if (spec->rotates) {
    text += fmt::format(" through {} NICs of each host", workload.rails);
  } else if (spec->cross_rail == CrossRail::host && !workload.has_ring_per_rail()) {
    text += ", across rails through the hosts";
  }
  return spec->balance == Balance::ecmp ? text
                                        : fmt::format("{}, {} paths", text, name_of(spec->balance));
}

std::string_view describe_transport(const WorkloadPlan& workload) {
  const std::string transport_kind = transport_kind_name(workload);
  if (transport_kind == "rdma") {
    return "RDMA";
  }
  if (transport_kind == "mixed") {
    return "DPDK and kernel TCP";
  }
  return transport_kind == "dpdk" ? "DPDK TCP" : "kernel TCP";
}

}  // namespace

std::string protocol_title(Protocol protocol) {
  constexpr auto kTitles = std::to_array<const char*>({"Simple", "LL", "LL128"});
  return kTitles.at(static_cast<std::size_t>(protocol));
}

std::string describe(const WorkloadPlan& workload) {
  return fmt::format(
      "{} over {}, {}, {}{}",
      std::visit([](const auto& spec) { return describe_load(spec); }, workload.spec),
      describe_transport(workload), describe_ranks(workload), format_dscp(workload.dscp),
      workload.vrf.empty() ? "" : ", VRF " + workload.vrf);
}

}  // namespace crosstalk
