#include <cmath>
#include <numeric>

#include "core/algorithms/algorithms.h"
#include "core/algorithms/shape.h"
#include "core/model/ring_order.h"
#include "core/model/volumes.h"
#include "core/util/error.h"
#include "core/util/random.h"
#include "core/util/text.h"
#include "gen/scenario/workload_keys.h"

namespace crosstalk::scenario {
namespace {

constexpr Bytes kLargestModel = 16 * 1024 * kGiB;
constexpr Bytes kMaxBuckets = 1'000'000;
constexpr Bytes kDefaultBucket = 25 * kMiB;  // PyTorch's bucket_cap_mb.
// After the phase come a step to end it and one to check the sums; after the stop, up to two more.
constexpr int kStepsInDeadline = 3;

Bytes parse_collective_size(const std::string& text, Datatype type, Bytes largest) {
  const Bytes size = parse_size_up_to(text, largest);
  if (size % element_bytes(type) != 0) {
    fail("{} bytes is not a whole number of {} elements; write {}", size, name_of(type),
         round_up(size, element_bytes(type)));
  }
  return size;
}

void read_verbs(Section& section, Dscp data_dscp, VerbsSettings& verbs) {
  verbs.credit_dscp = data_dscp;
  section.read("queue_pairs", verbs.queue_pairs, between(1U, 128U));
  section.read("split_messages", verbs.split_messages, parse_boolean);
  section.read("adaptive_routing", verbs.adaptive_routing, parse_boolean);
  section.read("relaxed_ordering", verbs.relaxed_ordering, parse_boolean);
  section.read("credit_dscp", verbs.credit_dscp, parse_dscp);
  section.read("service_level", verbs.service_level, between<std::uint8_t>(0, 15));
  section.read("qp_timeout", verbs.timeout, between<std::uint8_t>(0, 31));
  section.read("qp_retries", verbs.retries, between<std::uint8_t>(0, 7));
}

void read_balance(Section& section, CollectiveSpec& spec) {
  constexpr std::uint32_t kSprayedQueuePairs = 16;
  section.read("balance", spec.balance, named<Balance>());
  if (spec.balance == Balance::ecmp) {
    return;
  }
  spec.verbs.split_messages = true;
  spec.verbs.queue_pairs = spec.balance == Balance::spray ? kSprayedQueuePairs : 1;
  allow_if(section, "balance", spec.transport == TransportKind::rdma,
           R"(it steers queue pairs; remove this key, or set transport = "rdma")");
  for (const char* key : {"queue_pairs", "split_messages"}) {
    allow_if(section, key, spec.balance != Balance::ethereal,
             "Ethereal chooses its own queue pairs; remove this key");
  }
}

void read_placement(Section& section, CollectiveSpec& spec) {
  section.read("placement", spec.placement, named<Placement>());
  spec.cross_rail = spec.placement == Placement::rail ? CrossRail::host : CrossRail::spine;
  section.read("cross_rail", spec.cross_rail, named<CrossRail>());
}

void read_nics(Section& section, const ParseContext& context, WorkloadPlan& workload) {
  std::vector<std::string> nics;
  section.read_each("nic", [&](const Node& item) {
    for (const HostEntry& entry : parse_host_list(item.text)) {
      if (std::ranges::count(nics, entry.name) > 0) {
        fail("{} is listed twice; remove one", entry.name);
      }
      nics.push_back(entry.name);
    }
  });
  const CollectiveSpec& spec = *workload.collective();
  const bool is_placed = spec.placement != Placement::listed || spec.cross_rail == CrossRail::host;
  workload.every_nic = (nics.empty() ? is_placed : nics.front() == "all") &&
                       std::ranges::count(workload.ranks, "", &Rank::nic) > 0;
  if (!workload.every_nic) {
    const std::vector<Host>& hosts = context.host_list.hosts;
    section.attempt("placement", [&] {
      assign_nics(hosts, workload, std::vector(nics.empty() ? 0 : hosts.size(), nics),
                  derive_seed(context.seed, context.earlier.size()));
    });
  }
}

void read_op(Section& section, CollectiveSpec& spec) {
  section.read("op", spec.op, named<Op>());
  section.read("algorithm", spec.algorithm, parse_algorithm);
  section.attempt("algorithm", [&] { require_algorithm_runs_op(spec); });
  allow_if(section, "root", spec.op == Op::broadcast,
           R"(only a broadcast has one; remove this key, or set op = "broadcast")");
}

void read_size(Section& section, CollectiveSpec& spec) {
  const bool trains = section.has("compute");
  if (section.has("parameters")) {
    spec.datatype = Datatype::bfloat16;
  } else {
    section.require("size", R"("32MiB")");
  }
  section.read("datatype", spec.datatype, named<Datatype>());
  section.read("size", spec.size, [&](const std::string& text) {
    return parse_collective_size(text, spec.datatype, trains ? kLargestModel : kLargestCollective);
  });
  section.read("parameters", spec.size, [&](const std::string& text) {
    const auto size =
        static_cast<Bytes>(std::ceil(parse_number(text))) * element_bytes(spec.datatype);
    if (size > kLargestModel) {
      fail("their gradients would be over the limit of {}", format_size(kLargestModel));
    }
    return size;
  });
  allow_if(section, "size", !section.has("parameters"), "give either `size` or `parameters`");
}

Nanos parse_compute(const std::string& text, const Timing& timing) {
  const Nanos compute = parse_period(text, timing, "; leave `compute` out for none");
  if (kStepsInDeadline * compute > timing.deadline) {
    fail(R"(the steps that end a phase need more time; set plan.deadline = "{:.0f}s" or more)",
         std::ceil(2 * kStepsInDeadline * to_seconds(compute)));
  }
  return compute;
}

void read_step(Section& section, const Timing& timing, CollectiveSpec& spec) {
  TrainingStep step;
  Bytes bucket = kDefaultBucket;
  section.read("compute", step.compute,
               [&](const std::string& text) { return parse_compute(text, timing); });
  section.read("sharding", step.sharding, named<Sharding>());
  section.read("bucket", bucket,
               [](const std::string& text) { return parse_size_up_to(text, kLargestCollective); });
  section.read("overlap", step.overlap, parse_boolean);
  for (const char* key : {"parameters", "sharding", "bucket", "overlap"}) {
    allow_if(section, key, section.has("compute"),
             R"(this is for a training step; add a line such as compute = "200ms")");
  }
  if (!section.has("compute")) {
    return;
  }
  for (const char* key : {"op", "algorithm"}) {
    allow_if(section, key, step.sharding != Sharding::fsdp,
             "FSDP gathers and scatters over rings; remove this key");
  }
  const Bytes buckets = std::max<Bytes>(divide_up(spec.size, bucket), 1);
  if (buckets > kMaxBuckets) {
    section.report("bucket",
                   fmt::format("that makes over {} buckets; write a larger one", kMaxBuckets));
    return;
  }
  step.buckets = static_cast<std::uint32_t>(buckets);
  spec.step = step;
}

void read_channels(Section& section, CollectiveSpec& spec, std::uint32_t threads) {
  spec.channels = round_up(default_channels(spec.op), threads);
  const std::uint32_t groups = collectives::algorithm_of(spec).channel_groups;
  spec.channels = std::lcm(spec.channels, groups);
  section.read("channels", spec.channels, between(1U, 64U));
  section.attempt("channels", [&] { require_channels_fit_algorithm(spec); });
  if (const std::uint32_t used = collectives::channel_count({2, spec.bucket(), spec.channels});
      spec.size > 0 && used < threads) {
    section.report(
        "threads",
        fmt::format("each needs a channel, and this ring uses {0}; write {0}, or raise `{1}`", used,
                    used < spec.channels ? "size" : "channels"));
  }
}

}  // namespace

WorkloadPlan read_collective(Section& section, const ParseContext& context) {
  WorkloadPlan workload = read_load(section, "collective");
  auto& spec = workload.spec.emplace<CollectiveSpec>(CollectiveSpec{});
  section.read("transport", spec.transport, parse_transport);
  workload.ranks = read_ring(section, "ring", context.host_list, spec.transport);
  read_op(section, spec);
  read_placement(section, spec);
  read_nics(section, context, workload);
  section.read("root", spec.root, between(0U, std::max(workload.ring_size(), 2U) - 1));
  read_size(section, spec);
  read_step(section, context.timing, spec);
  section.attempt("size", [&] { fit_size(workload); });
  read_channels(section, spec, workload.threads);
  section.read("reduce", spec.always_reduce, one_of<bool>({{"verify", false}, {"always", true}}));
  read_balance(section, spec);
  read_verbs(section, workload.dscp, spec.verbs);
  return workload;
}

TransportKind parse_transport(const std::string& text) {
  return one_of<TransportKind>({{"rdma", TransportKind::rdma}, {"tcp", TransportKind::kernel}})(
      text);
}

std::string parse_algorithm(const std::string& text) {
  const std::vector<std::string> names = collectives::algorithm_names();
  return names[parse_choice(text, names)];
}

void require_algorithm_runs_op(const CollectiveSpec& spec) {
  const collectives::Algorithm& algorithm = collectives::algorithm_of(spec);
  if (!algorithm.runs(spec.op)) {
    fail("the {} algorithm cannot run {}; use the ring algorithm, or the operation {}",
         algorithm.name, name_of(spec.op), name_of(algorithm.ops.front()));
  }
}

void require_channels_fit_algorithm(const CollectiveSpec& spec) {
  const collectives::Algorithm& algorithm = collectives::algorithm_of(spec);
  if (spec.channels % algorithm.channel_groups != 0) {
    fail("the {0} algorithm divides its channels into {1} equal groups; use a multiple of {1}",
         algorithm.name, algorithm.channel_groups);
  }
}

}  // namespace crosstalk::scenario
