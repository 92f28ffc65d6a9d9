#include "gen/scenario/workloads/listed_operations.h"

#include "core/model/volumes.h"
#include "gen/scenario/workloads/collective_keys.h"

namespace crosstalk::scenario {
namespace {

KeyTable listed_operation_keys(ListedOperation& operation) {
  const auto parse_operation_size = [](const std::string& text) {
    return parse_size_up_to(text, kMaxCollectiveSize);
  };
  KeyReader algorithm =
      into(operation.algorithm, [](const std::string& text) { return algorithm_choices()(text); });
  KeyReader protocol =
      into(operation.protocol, [](const std::string& text) { return protocol_choices()(text); });
  return {
      {"compute", into(operation.compute, duration_between(0s, 1h)),
       "How long the GPU computes before the operation."},
      {"op", into(operation.op, named<Op>()),
       "The operation. Without it, the entry only computes."},
      {"size", into(operation.size, parse_operation_size),
       "The size as nccl-tests prints it. It is rounded up until it divides among the ranks.",
       "required with `op`"},
      {"repeat", into(operation.repeat, between(1U, kMaxCallsInStep)),
       "How often the compute and the operation are repeated."},
      {"ranks", into(operation.groups.size, between(2U, 1U << 20)),
       "The number of ranks in each of the groups that run the operation.",
       "all that `stride` allows"},
      {"stride", into(operation.groups.stride, between(1U, 1U << 11)),
       "The distance between the ranks of a group. With `gpus_per_host`, a group keeps to one "
       "rail."},
      {"overlap", into(operation.overlap, parse_boolean),
       "Whether the compute that follows starts without waiting for the operation."},
      {"traffic", into(operation.traffic, named<TrafficKind>()),
       "The kind of traffic under which its exposed time is reported."},
      {"algorithm", std::move(algorithm), "As for the job.", "the job's"},
      {"protocol", std::move(protocol), "As for the job.", "the job's"},
  };
}

}  // namespace

ListedOperation read_listed_operation(Section& section) {
  ListedOperation operation;
  read_keys(section, listed_operation_keys(operation));
  if (section.has("op") != section.has("size") || (!section.has("op") && !section.has("compute"))) {
    section.report(
        "op",
        R"(write both an operation and its size, such as { op = "all_reduce", size = "25MiB" })");
  }
  const CollectiveSpec spec{.op = operation.op.value_or(Op::all_reduce),
                            .algorithm = operation.algorithm.value_or("ring"),
                            .protocol = operation.protocol.value_or(Protocol::simple)};
  section.attempt("algorithm", [&] { require_algorithm_runs_op(spec); });
  section.attempt("protocol", [&] { require_protocol_runs_op(spec); });
  return operation;
}

std::string listed_operation_reference() {
  ListedOperation operation;
  return markdown_table(listed_operation_keys(operation));
}

Nanos compute_time_of(std::span<const ListedOperation> operations) {
  Nanos total{};
  for (const ListedOperation& operation : operations) {
    total = std::min<Nanos>(total + operation.compute * operation.repeat, 7 * 24h);
  }
  return total;
}

}  // namespace crosstalk::scenario
