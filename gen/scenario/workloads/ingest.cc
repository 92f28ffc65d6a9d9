// The keys of an [[ingest]] table, and how they become a shuffle with one burst for each batch.

#include <algorithm>
#include <cmath>
#include <iterator>
#include <string>
#include <vector>

#include "core/model/volumes.h"
#include "etl/burst_tracker.h"
#include "gen/scenario/workloads/tcp_keys.h"

namespace crosstalk::scenario {
namespace {

// The values of the keys, before the rules combine them into a WorkloadPlan.
struct IngestInput {
  TcpInput tcp{default_workload(WorkloadKind::ingest)};
  Ingest ingest;
  std::uint32_t batch = 32;
};

KeyTable ingest_keys(IngestInput& input, const ParseContext& context) {
  constexpr std::uint32_t kMaxCount = 1'000'000;
  TcpInput& tcp = input.tcp;
  const KeyTable own{
      {"from", into_ranks(tcp.senders, context.host_list), "The storage hosts.", "the first host"},
      {"to", into_ranks(tcp.receivers, context.host_list), "The trainers.", "all other hosts"},
      {"gpus", into(input.ingest.gpus, between(1U, kMaxCount)), "The total number of GPUs.",
       "required"},
      {"samples", into(input.ingest.samples_per_second, parse_number),
       "The number of samples that each GPU consumes per second.", "required"},
      {"sample_size", into(input.ingest.sample_size, parse_burst_size), "The size of one sample.",
       "required"},
      {"batch", into(input.batch, between(1U, kMaxCount)),
       "The number of samples that a GPU consumes at once."},
      {"prefetch", into(tcp.spec.in_flight, between(1U, etl::BurstTracker::kMaxInFlight)),
       "The number of batches that are read ahead."},
  };
  return concatenate({common_keys(tcp.workload), load_keys(tcp.workload), own, tcp_keys(tcp)});
}

// By default the first host is the storage, and the hosts that are not storage are the trainers.
void set_default_roles(const Section& section, const HostList& host_list, TcpInput& input) {
  if (host_list.ranks.empty()) {
    return;
  }
  const std::vector<Rank> first_host{host_list.ranks.front()};
  if (!section.has("from")) {
    input.senders = first_host;
  }
  if (!section.has("to")) {
    const std::vector<Rank> storage = input.senders.value_or(first_host);
    std::ranges::copy_if(
        host_list.ranks, std::back_inserter(input.receivers.emplace()),
        [&](const Rank& rank) { return std::ranges::count(storage, rank.host, &Rank::host) == 0; });
  }
}

// The period is the time in which a GPU consumes a batch. In each period, the storage hosts
// together send one batch for every GPU.
void set_bursts_from_batches(Section& section, const Timing& timing, IngestInput& input) {
  const Ingest& ingest = input.ingest;
  const std::uint32_t batch = input.batch;
  const std::uint32_t senders = sender_count(input.tcp.workload);
  if (ingest.gpus == 0 || ingest.samples_per_second == 0 || senders == 0) {
    return;
  }
  const double seconds = batch / ingest.samples_per_second;
  const double burst = static_cast<double>(ingest.sample_size) * batch * ingest.gpus / senders;
  if (seconds > to_seconds(timing.phase) || burst > static_cast<double>(kMaxBurstSize)) {
    section.report("batch", fmt::format("a batch of {} is too large for a phase of {}; write a "
                                        "smaller `batch`, or lengthen plan.phase",
                                        batch, format_duration(timing.phase)));
  } else if (from_seconds(seconds) < kMinPeriod) {
    section.report("batch", fmt::format("a batch of {} lasts under {}; write a larger `batch`",
                                        batch, format_duration(kMinPeriod)));
  } else {
    input.tcp.spec.every = from_seconds(seconds);
    input.tcp.spec.burst = static_cast<Bytes>(std::ceil(burst));
  }
}

WorkloadPlan read_ingest(Section& section, const ParseContext& context) {
  IngestInput input;
  read_keys(section, ingest_keys(input, context));
  section.require("gpus", "128");
  section.require("samples", "500");
  section.require("sample_size", R"("1MB")");

  TcpInput& tcp = input.tcp;
  set_default_roles(section, context.host_list, tcp);
  apply_tcp_keys(section, context, tcp);
  set_bursts_from_batches(section, context.timing, input);
  check_divisible(section, "sample_size", tcp);
  tcp.spec.ingest = input.ingest;
  return place_on_rails(section, context, tcp);
}

std::string ingest_reference() {
  IngestInput input;
  return "Trainers read samples from storage over TCP, one batch at a time; see "
         "[Workloads](workloads.md).\n\n" +
         markdown_table(ingest_keys(input, {}));
}

}  // namespace

WorkloadSyntax ingest_syntax() { return {read_ingest, ingest_reference}; }

}  // namespace crosstalk::scenario
