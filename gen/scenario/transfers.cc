#include "gen/scenario/transfers.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/util/text.h"
#include "gen/scenario/workload_keys.h"

namespace crosstalk::scenario {
namespace {

// As Spark cuts its requests.
constexpr Bytes kBlocksInFlight = 5;

// docs/workloads.md has the source of each figure.
void apply_preset(const std::string& name, std::uint32_t peers, ShuffleSpec& spec) {
  if (name == "spark") {
    spec.pull = true;
    spec.connections = 1;
    spec.bytes_in_flight = 48 * kMiB;
  } else if (name == "ray") {
    spec.connections = 4;
    spec.block = 5 * kMiB;
    spec.bytes_in_flight = 2 * kGiB;
  } else {
    constexpr std::uint32_t kMessagesAtOnce = 10;  // Each needs a connection to itself.
    spec.connections = divide_up(kMessagesAtOnce, peers);
    spec.block = 2 * kMiB;
    spec.bytes_in_flight = kMessagesAtOnce * 2 * kMiB;
  }
}

void read_blocks(Section& section, std::uint32_t threads, ShuffleSpec& spec) {
  const auto parse = [](const std::string& text) { return parse_size_up_to(text, kLargestBurst); };
  section.read("mode", spec.pull, one_of<bool>({{"push", false}, {"pull", true}}));
  const bool block_given = section.read("block", spec.block, parse);
  section.read("bytes_in_flight", spec.bytes_in_flight, parse);
  if (!spec.bytes_in_flight) {
    return;
  }
  const Bytes of_thread = *spec.bytes_in_flight / threads;
  const Bytes block =
      spec.block.value_or(std::max<Bytes>(*spec.bytes_in_flight / kBlocksInFlight, 1));
  if (of_thread == 0 || (block_given && block > of_thread)) {
    section.report("bytes_in_flight",
                   fmt::format("each thread needs room for a block; write bytes_in_flight = {} or "
                               "more, or a smaller `block`",
                               block * threads));
  }
  spec.block = std::min(block, of_thread);
}

void read_congestion(Section& section, ShuffleSpec& spec) {
  section.read("congestion", spec.congestion, named<Congestion>());
  spec.ecn = spec.congestion == Congestion::dctcp;
  section.read("ecn", spec.ecn, parse_boolean);
  if (spec.congestion == Congestion::dctcp && !spec.ecn) {
    section.report("ecn", R"(DCTCP works by ECN; remove this key, or set congestion = "cubic")");
  }
}

}  // namespace

void read_transfers(Section& section, const WorkloadPlan& workload, ShuffleSpec& spec) {
  spec.connections = round_up(spec.connections, workload.threads);
  section.read("preset", [&](const std::string& text) {
    const std::vector<std::string> names{"spark", "ray", "dask"};
    spec.preset = names[parse_choice(text, names)];
    apply_preset(spec.preset, peers_of(workload), spec);
  });
  section.read("connections", spec.connections, between(1U, 10'000U));
  read_blocks(section, workload.threads, spec);
  read_congestion(section, spec);
}

}  // namespace crosstalk::scenario
