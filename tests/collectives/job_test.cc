#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "core/algorithms/pairwise.h"
#include "core/model/collective_traffic.h"
#include "core/model/job_layout.h"
#include "core/model/step_timetable.h"
#include "support/draws.h"
#include "support/memory_collective.h"

namespace crosstalk::collectives {
namespace {

// The Simple protocol adds nothing to the bytes.
WorkloadPlan placed_job(const Job& job, std::uint32_t hosts, std::uint32_t nics,
                        Nanos compute = 1s) {
  auto spec = std::get<CollectiveSpec>(default_spec_of(WorkloadKind::job));
  spec.job = job;
  spec.step = TrainingStep{compute};
  spec.chooses_algorithm = spec.chooses_protocol = false;
  WorkloadPlan workload = test::workload_of("job", spec, hosts);
  place_job(std::vector<Host>(hosts), workload, std::vector(hosts, std::vector<std::string>(nics)));
  return workload;
}

// The sizes of all calls of one rank with this operation, in their order.
std::vector<Bytes> sizes_of_calls(const Iteration& step, std::uint32_t rank, Op op) {
  std::vector<Bytes> sizes;
  for (const Call& call : step.program_of(rank).calls()) {
    const Shape& shape = step.exchanges[call.exchange].shape;
    if (shape.op == op && (!shape.hop || shape.hop->sends)) {
      sizes.push_back(shape.size);
    }
  }
  return sizes;
}

Bytes sum_of_calls(const Iteration& step, Op op) {
  const std::vector<Bytes> sizes = sizes_of_calls(step, 0, op);
  return std::reduce(sizes.begin(), sizes.end());
}

// The figures of the next two tests are those of AICB's workloads for GPT-13B and Llama 65B.
TEST(JobTraffic, ADenseModelSendsOnlyItsDataGroupsBytes) {
  const Model model{
      .parameters = 8 * 1'605'739'520ULL, .layers = 40, .hidden = 5120, .sequence = 2048};
  const WorkloadPlan job = placed_job({.full = {.tp = 8, .dp = 16}, .model = model}, 16, 8);
  const Iteration step = iteration_of(job);
  EXPECT_EQ(sum_of_calls(step, Op::reduce_scatter), 6'422'958'080U);
  EXPECT_EQ(sum_of_calls(step, Op::all_gather), 3'211'479'040U);
  EXPECT_EQ(CollectiveTraffic(job).bytes_per_nic(), 9'032'284'800U);

  // With four GPUs on a host, the tensor groups cross the network too.
  const Iteration spread = iteration_of(
      placed_job({.full = {.tp = 8, .dp = 16, .gpus_per_host = 4}, .model = model}, 32, 4));
  EXPECT_EQ(std::ranges::count(sizes_of_calls(spread, 0, Op::all_gather), 20'971'520), 240);
  EXPECT_EQ(std::ranges::count(sizes_of_calls(spread, 0, Op::reduce_scatter), 20'971'520), 160);
}

TEST(JobTraffic, APipelineSendsEachMicroBatchBothWaysOverEachBoundary) {
  const Model model{.parameters = 65'000'000'000,
                    .layers = 80,
                    .hidden = 8192,
                    .sequence = 2048,
                    .micro_batches = 8,
                    .sequence_parallel = false};
  const WorkloadPlan job = placed_job({.full = {.tp = 2, .pp = 8, .dp = 4}, .model = model}, 8, 8);
  std::vector<Bytes> sends;
  for (std::uint32_t stage = 0; stage < 8; ++stage) {
    std::ranges::copy(sizes_of_calls(iteration_of(job), 8 * stage, Op::sendrecv),
                      std::back_inserter(sends));
  }
  EXPECT_EQ(sends, std::vector<Bytes>(112, 33'554'432));
  // The bubble is (pp - 1) / micro_batches of the compute time.
  EXPECT_NEAR(to_seconds(pipeline_bubble(job)), 7.0 / 8, 1e-6);
}

// DeepSeek-V3's dispatch: 4,096 tokens of 7,392 bytes, each to 8 experts, on 8 hosts.
TEST(JobTraffic, ExpertsGetTheirTokensDirectlyOrOnceForEachHost) {
  const auto dispatch_with = [](std::optional<std::uint32_t> hosts_per_token) {
    const Model model{.parameters = 64,
                      .expert_parameters = 64,
                      .layers = 1,
                      .hidden = 7168,
                      .sequence = 4096,
                      .top_k = 8,
                      .fp8_dispatch = true,
                      .hosts_per_token = hosts_per_token};
    const WorkloadPlan job = placed_job({.full = {.dp = 64, .ep = 64}, .model = model}, 8, 8);
    const Iteration step = iteration_of(job);
    const Shape shape = step.exchanges[step.stages[0].calls()[0].exchange].shape;
    // A step has two dispatches, and two combines of 14,336 bytes for each token.
    const Bytes through_nic =
        CollectiveTraffic(job).bytes_per_nic() * 7392 / (2 * Bytes{7392 + 14'336});
    return std::pair{bytes_between(shape, 0, 1), through_nic};
  };
  EXPECT_EQ(dispatch_with({}), (std::pair<Bytes, Bytes>{3'784'704, 211'943'424}));
  EXPECT_EQ(dispatch_with(4).second, 105'971'712U);
}

TEST(JobLayout, AScaledDownJobKeepsEveryKindOfTrafficAndItsSizes) {
  Job job{.full = {.tp = 8, .pp = 4, .dp = 8},
          .model = Model{.parameters = 70'000'000'000,
                         .layers = 80,
                         .hidden = 8192,
                         .sequence = 8192,
                         .micro_batches = 4}};
  EXPECT_EQ(test::error_of([&] { placed_job(job, 4, 1); }),
            "the job needs 32 hosts with 8 NICs each, and there are 4 with 1; list more hosts, or "
            "add the line scale_down = true");
  job.may_scale_down = true;
  const WorkloadPlan small = placed_job(job, 4, 1);
  EXPECT_EQ(small.job()->layout, (ParallelLayout{.pp = 2, .dp = 2, .gpus_per_host = 1}));
  const Iteration full = iteration_of(placed_job(job, 32, 8));
  for (const Op op : {Op::reduce_scatter, Op::all_gather, Op::sendrecv}) {
    // Each rank's part is rounded up.
    EXPECT_LE(sum_of_calls(full, op) - sum_of_calls(iteration_of(small), op), 128U) << name_of(op);
  }
}

RC_GTEST_PROP(EveryJob, FinishesWithRightSumsAndSendsWhatWasPredicted, ()) {
  using test::any_between;
  const auto coin = [] { return any_between(0, 1) == 1; };
  ParallelLayout layout{.tp = any_between(1, 2), .pp = any_between(1, 3), .ep = any_between(1, 2)};
  layout.dp = layout.ep * any_between(1, 2);
  layout.gpus_per_host = layout.gpus() % 2 == 0 && coin() ? 2 : 1;
  RC_PRE(layout.gpus() > layout.gpus_per_host && layout.gpus() <= 12);
  const Model model{.parameters = 9600,
                    .expert_parameters = layout.ep > 1 ? 4800U : 0U,
                    .layers = layout.pp + any_between(0, 1),
                    .hidden = 64,
                    .sequence = 16,
                    .micro_batches = any_between(1, 3),
                    .sequence_parallel = coin(),
                    .distributed_optimizer = coin(),
                    .overlap = coin(),
                    .expert_skew = coin() ? 3.0 : 1.0};
  test::MemoryCollective job{.fabric = {.delay = 0ms}, .ranks = {.threads = any_between(1, 2)}};
  job.set_up(placed_job({.full = layout, .model = model},
                        static_cast<std::uint32_t>(layout.gpus() / layout.gpus_per_host),
                        layout.gpus_per_host, 3ms));
  RC_ASSERT(job.run_phase({Time{0ms}, Time{0ms}, Time{1ms}}));

  const std::vector<RankResult> results = job.ranks.results();
  const CollectiveTraffic traffic(job.workload);
  for (std::uint32_t rank = 0; const RankResult& result : results) {
    RC_ASSERT(result.counters.started == results[0].counters.started);
    RC_ASSERT(result.counters.samples == results[0].counters.samples);
    RC_ASSERT(result.counters.verified == 1);
    RC_ASSERT(result.counters.wrong + result.counters.unfinished == 0);
    double predicted = 0;
    for (const auto& [link, bytes] : traffic.links_from(rank++)) {
      predicted += bytes;
    }
    const double sent = static_cast<double>(result.counters.bytes_sent) /
                        static_cast<double>(result.counters.started);
    RC_ASSERT(std::abs(sent - predicted) <= 0.01 * predicted);
  }
}

// On two ranks whose hops take 10 ms, an All-Reduce takes 20 ms and an all-to-all 10 ms.
TEST(ListedStep, EachKindOfTrafficIsChargedOnlyWithTheTimeThatTheComputeWaits) {
  const Job listed{.full = {.dp = 2, .gpus_per_host = 1},
                   .operations = {{.compute = 100ms,
                                   .op = Op::alltoall,
                                   .size = 1024,
                                   .repeat = 3,
                                   .traffic = TrafficKind::expert},
                                  {.op = Op::all_reduce, .size = 1024, .overlap = true},
                                  {.compute = 15ms}}};
  test::MemoryCollective job;
  job.set_up(placed_job(listed, 2, 1, 315ms));
  ASSERT_TRUE(job.run_phase({Time{0ms}, Time{0ms}, Time{1ms}}));
  const auto mean = [&](std::int64_t Counters::* counter) {
    return Nanos{job.ranks.total(counter) / job.ranks.total(&Counters::samples)};
  };
  EXPECT_EQ(mean(&Counters::expert_wait_ns), 30ms);
  // The All-Reduce that ends the step takes 10 ms on one rank, and 20 ms on the other.
  EXPECT_EQ(mean(&Counters::data_wait_ns), 5ms + 15ms);
  EXPECT_EQ(mean(&Counters::total_ns), 315ms + 50ms);
}

}  // namespace
}  // namespace crosstalk::collectives
