#include "gen/commands/nccl_environment.h"

#include <fmt/core.h>

#include "core/util/text.h"

namespace crosstalk::scenario {

void follow_nccl_environment(const FlagValues& environment, Problems& problems,
                             analysis::SweepPlan& sweep) {
  WorkloadPlan& workload = sweep.plan.workloads.front();
  VerbsSettings& verbs = std::get<CollectiveSpec>(workload.spec).verbs;
  const FlagReader variables(environment, problems);
  FlagValues unused = environment;
  std::vector<std::string> followed;
  const auto follow = [&](const char* name, const std::function<void(const std::string&)>& use) {
    if (workload.uses_rdma() && variables.read(name, use)) {
      followed.push_back(fmt::format("{}={}", name, environment.at(name)));
      unused.erase(name);
    }
  };
  const auto follow_number = [&]<typename Number>(const char* name, Number& target, int minimum,
                                                  int maximum) {
    follow(name, [&](const std::string& text) {
      target = static_cast<Number>(parse_between(text, minimum, maximum));
    });
  };

  follow("NCCL_IB_HCA", [&](const std::string& text) {
    for (Host& host : sweep.plan.hosts) {
      host.settings.rdma_filter = trim(text);
    }
  });
  follow("NCCL_IB_GID_INDEX", [&](const std::string& text) {
    const std::int64_t index = parse_between(text, -1, 255);
    for (Host& host : sweep.plan.hosts) {
      host.settings.gid_index =
          index < 0 ? std::nullopt : std::optional(static_cast<std::uint32_t>(index));
    }
  });
  // A traffic class is the whole ToS byte: the DSCP, followed by two ECN bits.
  follow("NCCL_IB_TC", [&](const std::string& text) {
    workload.dscp = static_cast<Dscp>(parse_between(text, 0, 255) >> 2);
    verbs.credit_dscp = workload.dscp;
  });
  follow("NCCL_IB_FIFO_TC", [&](const std::string& text) {
    verbs.credit_dscp = static_cast<Dscp>(parse_between(text, 0, 255) >> 2);
  });
  follow("NCCL_IB_SPLIT_DATA_ON_QPS",
         [&](const std::string& text) { verbs.split_messages = parse_between(text, 0, 1) == 1; });
  follow_number("NCCL_IB_SL", verbs.service_level, 0, 15);
  follow("NCCL_IB_QPS_PER_CONNECTION", [&](const std::string& text) {
    verbs.queue_pairs = between(1U, 128U)(text);
    verbs.queue_pairs_follow_bonds = false;
  });
  follow("NCCL_IB_PKEY", [&](const std::string& text) {
    for (Host& host : sweep.plan.hosts) {
      host.settings.pkey_index = between<std::uint16_t>(0, UINT16_MAX)(text);
    }
  });
  follow("NCCL_IB_ECE_ENABLE",
         [&](const std::string& text) { verbs.ece = parse_between(text, 0, 1) == 1; });
  follow("NCCL_IB_PCI_RELAXED_ORDERING",
         [&](const std::string& text) { verbs.relaxed_ordering = parse_between(text, 0, 2) != 0; });
  follow("NCCL_IB_ADAPTIVE_ROUTING", [&](const std::string& text) {
    const std::int64_t value = parse_between(text, -2, 2);
    verbs.adaptive_routing = value < 0 ? std::nullopt : std::optional(value != 0);
  });
  follow_number("NCCL_IB_TIMEOUT", verbs.timeout, 0, 31);
  follow_number("NCCL_IB_RETRY_CNT", verbs.retries, 0, 7);

  if (!followed.empty()) {
    sweep.notes.push_back(fmt::format("Following {}", join(followed, " ")));
  }
  std::vector<std::string> ignored;
  for (const auto& [name, value] : unused) {
    ignored.push_back(name);
  }
  if (!ignored.empty()) {
    sweep.notes.push_back(fmt::format("Ignoring {}", join(ignored, " ")));
  }
}

}  // namespace crosstalk::scenario
