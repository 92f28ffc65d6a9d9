#include "gen/commands/load_scaling.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/model/ceiling.h"
#include "core/model/volumes.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/scenario/workloads/tcp_keys.h"

namespace crosstalk::scenario {
namespace {

// Back-to-back bursts under a rate limit form one steady stream, whatever their size. They are kept
// short so that a phase can end on time.
constexpr int kMinBurstsInPhase = 10;

std::string rate_text(double bits_per_second) {
  std::string text = format_rate({std::max(bits_per_second, 1e3)});
  std::erase(text, ' ');
  return text;
}

}  // namespace

std::size_t workload_to_scale(const Plan& plan, const std::optional<std::string>& name) {
  if (plan.checks.empty()) {
    fail(
        "{} has no checks, and a budget is the highest load at which the checks pass; add a line "
        "such "
        R"(as checks = ["{}.slowdown.mean <= 1.15"] above the first table)",
        plan.name, plan.workloads.front().name);
  }
  std::vector<std::string> choices;
  for (std::size_t index = 0; index < plan.workloads.size(); ++index) {
    const WorkloadPlan& workload = plan.workloads[index];
    if (workload.shuffle() == nullptr) {
      continue;
    }
    choices.push_back(workload.name);
    if (name.value_or(workload.name) != workload.name) {
      continue;
    }
    if (plan.workloads.size() == 1) {
      fail("{} has no other workload for {} to slow down; add a [[collective]]", plan.name,
           workload.name);
    }
    if (workload.shuffle()->aim) {
      fail(
          "the bursts of {} follow the training steps, so its rate cannot be varied; remove its "
          "`aim`",
          workload.name);
    }
    if (!workload.shuffle()->stages.empty() || workload.shuffle()->once_per_phase) {
      fail(
          "the bursts of {} have fixed sizes and times, so its rate cannot be varied; give it "
          "`burst` and an "
          "`every` within a phase",
          workload.name);
    }
    return index;
  }
  if (choices.empty()) {
    fail("{} has no load to vary; add a [[shuffle]] or [[ingest]]", plan.name);
  }
  fail("--workload: {} is not a shuffle or ingest; {}", quote(name.value_or("")),
       suggest(name.value_or(""), choices));
}

BitRate max_load(const WorkloadPlan& workload) {
  const auto& spec = std::get<ShuffleSpec>(workload.spec);
  // Scaling offers the same load from every sender, so the hot receiver's port fills first.
  const BitRate ceiling = skewed_ceiling(workload, planned_hot_share(workload))
                              .value_or(workload.ceiling.value_or(BitRate{}));
  return spec.every && spec.rate && !spec.staging
             ? std::min(ceiling, {spec.rate->per_second * sender_count(workload)})
             : ceiling;
}

std::vector<std::string> overrides_for(const WorkloadPlan& workload, const Timing& timing,
                                       BitRate load) {
  const auto& spec = std::get<ShuffleSpec>(workload.spec);
  const BitRate per_sender{load.per_second / sender_count(workload)};
  const auto set = [&](std::string_view key, const auto& value) {
    return fmt::format("{}.{}={}", workload.name, key, value);
  };
  const auto burst = [&](double bytes) {
    return std::max(static_cast<Bytes>(bytes), min_burst(workload, spec));
  };
  if (const auto link = spec.load ? sender_link_rate(workload) : std::nullopt) {
    return {
        set("load",
            fmt::format("{:.4g}%", 100 * std::min(per_sender.per_second / link->per_second, 1.0)))};
  }
  if (!spec.every) {
    const Bytes size = burst(bytes_in(timing.phase / kMinBurstsInPhase, per_sender));
    return {set("rate", rate_text(per_sender.per_second)),
            set("burst", std::min(spec.burst, size))};
  }
  if (const auto& profile = spec.peak_profile) {
    const double scale = per_sender.per_second / offered_rate(spec).value_or(per_sender).per_second;
    return {set("rate", rate_text(scale * profile->steady.per_second)),
            set("peak", profile->peak.per_second / profile->steady.per_second),
            set("burst", burst(scale * bytes_in(profile->peak_duration, profile->peak)))};
  }
  const Bytes size = burst(bytes_in(*spec.every, per_sender));
  if (const auto& ingest = spec.ingest) {
    const double samples =
        static_cast<double>(spec.burst) / static_cast<double>(ingest->sample_size);
    return {set("sample_size",
                std::max<Bytes>(static_cast<Bytes>(static_cast<double>(size) / samples), 1))};
  }
  return {set("burst", size)};
}

}  // namespace crosstalk::scenario
