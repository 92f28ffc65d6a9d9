#include "gen/scenario/workloads/collective_keys.h"

#include <cmath>

#include "core/algorithms/algorithms.h"
#include "core/util/error.h"

namespace crosstalk::scenario {
namespace {

ChoiceParser<TransportKind> transport_choices() {
  return one_of<TransportKind>({{"rdma", TransportKind::rdma}, {"tcp", TransportKind::kernel}});
}

template <typename Value>
ChoiceParser<std::optional<Value>> or_auto(const ChoiceParser<Value>& given) {
  ChoiceParser<std::optional<Value>> parser{given.names,
                                            {given.values.begin(), given.values.end()}};
  parser.names.emplace_back("auto");
  parser.values.emplace_back();
  return parser;
}

// Reads a value that may be "auto", which sets `chooses` and leaves `target` as it is.
template <typename Value>
KeyReader into_choice(Value& target, bool& chooses,
                      const ChoiceParser<std::optional<Value>>& parser) {
  KeyReader reader = with_text([&target, &chooses, parser](const std::string& text) {
    const std::optional<Value> value = parser(text);
    target = value.value_or(target);
    chooses = !value;
  });
  reader.initial_value =
      markdown_string(parser.choice_for(chooses ? std::nullopt : std::optional(target)));
  reader.accepted_values = parser.accepted_values();
  return reader;
}

void apply_balance(Section& section, CollectiveSpec& spec) {
  constexpr std::uint32_t kSprayedQueuePairs = 16;
  if (spec.balance == Balance::ecmp) {
    return;
  }
  section.set_default("split_messages", spec.verbs.split_messages, true);
  section.set_default("queue_pairs", spec.verbs.queue_pairs,
                      spec.balance == Balance::spray ? kSprayedQueuePairs : 1U);
  section.allow_only_if(
      "balance", spec.transport == TransportKind::rdma,
      R"(only RDMA queue pairs can be balanced; remove this key, or set transport = "rdma")");
  for (const char* key : {"queue_pairs", "split_messages"}) {
    section.allow_only_if(key, spec.balance != Balance::ethereal,
                          "Ethereal chooses its own queue pairs; remove this key");
  }
}

}  // namespace

std::uint64_t parse_parameter_count(const std::string& text) {
  const double count = std::ceil(parse_number(text));
  if (count > static_cast<double>(kMaxModelSize)) {
    fail("the gradients would exceed the limit of {}; write fewer parameters",
         format_size(kMaxModelSize));
  }
  return static_cast<std::uint64_t>(count);
}

ChoiceParser<std::optional<std::string>> algorithm_choices() {
  return or_auto<std::string>({collectives::algorithm_names(), collectives::algorithm_names()});
}

ChoiceParser<std::optional<Protocol>> protocol_choices() { return or_auto(named<Protocol>()); }

TransportKind parse_transport(const std::string& text) { return transport_choices()(text); }

KeyTable method_keys(CollectiveSpec& spec) {
  return {
      {"algorithm", into_choice(spec.algorithm, spec.chooses_algorithm, algorithm_choices()),
       R"(The algorithm. The tree runs only `all_reduce`. With `"auto"`, it is )"
       "[NCCL's choice](workloads.md#nccls-algorithms-and-protocols)."},
      {"protocol", into_choice(spec.protocol, spec.chooses_protocol, protocol_choices()),
       "NCCL's protocol, which sets the size of messages and the flags that they carry.",
       spec.chooses_protocol ? "{}" : R"({}, or `"auto"` if `algorithm` is)"},
      {"transport", into(spec.transport, transport_choices()), "RDMA verbs, or the kernel's TCP."},
  };
}

KeyTable rdma_keys(CollectiveSpec& spec) {
  VerbsSettings& verbs = spec.verbs;
  return {
      {"balance", into(spec.balance, named<Balance>()),
       "How flows are spread over the spines; see [Paths](paths.md)."},
      {"queue_pairs", into(verbs.queue_pairs, between(1U, 128U)),
       "Queue pairs per connection, as `NCCL_IB_QPS_PER_CONNECTION`. Each has its own UDP source "
       "port.",
       "{}, or 8 for each member of a bond, unless `balance` sets it"},
      {"split_messages", into(verbs.split_messages, parse_boolean),
       "Whether each message is split over the queue pairs, as `NCCL_IB_SPLIT_DATA_ON_QPS`. "
       "Otherwise the queue pairs take turns.",
       "{}, unless `balance` sets it"},
      {"credit_dscp", into(verbs.credit_dscp, parse_dscp),
       "The DSCP of the receiver's credits and acknowledgements, as `NCCL_IB_FIFO_TC`.",
       "same as `dscp`"},
      {"service_level", into(verbs.service_level, between<std::uint8_t>(0, 15)),
       "The InfiniBand service level, as `NCCL_IB_SL`. It is also the RoCE priority if the NIC "
       "trusts PCP."},
      {"adaptive_routing", into(verbs.adaptive_routing, parse_boolean),
       "Whether a message above 8 KiB is sent as a plain write followed by an empty write with "
       "immediate data, as `NCCL_IB_ADAPTIVE_ROUTING`.",
       "`true` on InfiniBand only"},
      {"relaxed_ordering", into(verbs.relaxed_ordering, parse_boolean),
       "Whether PCIe may reorder writes to the staging buffers, if the NIC supports that, as "
       "`NCCL_IB_PCI_RELAXED_ORDERING`."},
      {"ece", into(verbs.ece, parse_boolean),
       "Whether queue pairs use the vendor's options for enhanced connection establishment, as "
       "`NCCL_IB_ECE_ENABLE`. They do so only if both ends offer the same options."},
      {"qp_timeout", into(verbs.timeout, between<std::uint8_t>(0, 31)),
       "The retransmission timeout is 4.096 µs × 2 to this power, as `NCCL_IB_TIMEOUT`."},
      {"qp_retries", into(verbs.retries, between<std::uint8_t>(0, 7)),
       "How often a packet is retransmitted before the connection fails, as `NCCL_IB_RETRY_CNT`."},
  };
}

void apply_rdma_keys(Section& section, WorkloadPlan& workload) {
  auto& spec = std::get<CollectiveSpec>(workload.spec);
  section.set_default("credit_dscp", spec.verbs.credit_dscp, workload.dscp);
  apply_balance(section, spec);
  spec.verbs.queue_pairs_follow_bonds = !section.has("queue_pairs");
}

}  // namespace crosstalk::scenario
