// Tests the keys that describe workloads, and how `crosstalk budget` scales a workload through
// them.

#include <gmock/gmock.h>

#include <map>
#include <set>

#include "analysis/store/plan_json.h"
#include "core/model/description.h"
#include "core/model/shuffle_size.h"
#include "core/model/volumes.h"
#include "gen/commands/load_scaling.h"
#include "gen/scenario/scenario.h"
#include "support/plans.h"

namespace crosstalk::scenario {
namespace {

using testing::HasSubstr;

Plan plan_with(const std::string& tables, std::vector<std::string> overrides = {}) {
  return resolve({"s.toml", "hosts = 'h[1-4]'\n" + tables, std::move(overrides)});
}

CollectiveSpec collective(const std::string& keys) {
  return *plan_with("[[collective]]\n" + keys).workloads[0].collective();
}

ShuffleSpec shuffle(const std::string& keys) {
  return *plan_with("[[shuffle]]\n" + keys).workloads[0].shuffle();
}

TEST(WorkloadKeys, ParametersGiveBucketsOfGradients) {
  const CollectiveSpec spec = collective("compute = '200ms'\nparameters = '7B'");
  EXPECT_EQ(spec.datatype, Datatype::bfloat16);
  EXPECT_NEAR(static_cast<double>(spec.size), 14e9, 2000);
  EXPECT_EQ(spec.step.value_or(TrainingStep{}).buckets, 535U);  // Each holds up to 25 MiB.
  EXPECT_EQ(spec.bucket() * 535, spec.size);
}

TEST(WorkloadKeys, ASizeThatRanksDivideIsRoundedDownAsInNcclTests) {
  EXPECT_EQ(collective("op = 'all_gather'\nsize = 1000").size, 4 * 240U);
}

TEST(WorkloadKeys, APresetSetsDefaultsThatOtherKeysOverride) {
  const ShuffleSpec spark = shuffle("preset = 'spark'\nburst = '1G'");
  EXPECT_TRUE(spark.pull);
  EXPECT_EQ(spark.connections, 1U);
  EXPECT_EQ(spark.bytes_in_flight, 48 * kMiB);
  EXPECT_EQ(spark.block, 48 * kMiB / 5);
  const ShuffleSpec ray = shuffle("preset = 'ray'\nburst = '1G'\nconnections = 2");
  EXPECT_FALSE(ray.pull);
  EXPECT_EQ(ray.connections, 2U);
  EXPECT_EQ(ray.block, 5 * kMiB);
  EXPECT_EQ(shuffle("preset = 'dask'\nburst = '1G'").bytes_in_flight, 20 * kMiB);
}

TEST(WorkloadKeys, TheSeedPicksTheHotReceiver) {
  std::set<std::uint32_t> hot;
  for (int seed = 0; seed < 30; ++seed) {
    const Plan plan = plan_with("[[shuffle]]\nburst = '1G'\nskew = 3\nto = 'h[2-4]'",
                                {fmt::format("seed={}", seed)});
    hot.insert(plan.workloads[0].shuffle()->skew.value_or(Skew{}).hot_rank);
  }
  EXPECT_THAT(hot, testing::ElementsAre(1, 2, 3));
}

TEST(WorkloadKeys, IngestSharesItsRateAmongTheStorageHosts) {
  const WorkloadPlan ingest =
      plan_with("[[ingest]]\nfrom = 'h1,h2'\ngpus = 128\nsamples = 500\nsample_size = '1MB'")
          .workloads[0];
  EXPECT_EQ(sender_count(ingest), 2U);
  EXPECT_DOUBLE_EQ(offered_rate(*ingest.shuffle()).value_or(BitRate{}).per_second, 256e9);
}

TEST(WorkloadKeys, KeysThatContradictEachOtherAreRefused) {
  const std::string job = "[[collective]]\nsize = '1M'\n";
  const std::string etl = "[[shuffle]]\nburst = '1M'\n";
  const std::map<std::string, std::string> cases{
      {job + "op = 'broadcast'\nalgorithm = 'tree'", "the tree algorithm cannot run broadcast"},
      {job + "algorithm = 'tree'\nchannels = 3", "multiple of 2"},
      {job + "root = 1", "only a broadcast"},
      {job + "op = 'broadcast'\nroot = 4", "0 to 3"},
      {job + "overlap = true", "for a training step"},
      {job + "compute = '6s'", "plan.deadline"},
      {job + "compute = '1s'\nparameters = 5", "either `size` or `parameters`"},
      {job + "compute = '1s'\nsharding = 'fsdp'\nop = 'alltoall'", "FSDP gathers"},
      {"[[collective]]\nop = 'alltoall'\nsize = 32", "write 64 or more"},
      {job + etl + "aim = 'compute'", "has steps to aim at"},
      {job + "compute = '1s'\nhosts = 'h1,h2'\n" + etl + "aim = 'compute'", "h3 has no rank"},
      {etl + "preset = 'sprak'", R"(did you mean "spark"?)"},
      {etl + "peak = 4", "needs a steady rate"},
      {etl + "rate = '1G'\npeak = '500M'", "below the steady"},
      {etl + "rate = '10k'\npeak = 4", "fill the whole period"},
      {etl + "skew = 2\nincast = true", "one receiver gets all"},
      {etl + "arrivals = 'random'", "bursts with a period"},
      {etl + "every = '1s'\nstaging = '8GiB'", "8GiB at 10Gb/s"},
      {etl + "every = '1s'\nrate = '1G'\nstaging = '8GiB at 1G'", "remove `rate`"},
      {etl + "block = '2M'\nbytes_in_flight = '1M'", "room for a block"},
      {etl + "vrf = 'etl'", R"(engine = "kernel")"},
      {"[[ingest]]\ngpus = 8\nsamples = 1\nsample_size = 99", "smaller `batch`"},
      {"[[ingest]]\ngpus = 8\nsamples = 100", "sample_size"}};
  for (const auto& invalid : cases) {
    EXPECT_THAT(test::error_of([&] { plan_with(invalid.first); }), HasSubstr(invalid.second))
        << invalid.first;
  }
}

constexpr std::array kLoads{
    "[[shuffle]]\nburst = '1G'\npreset = 'spark'\nskew = 3",
    "[[shuffle]]\nburst = '1G'\nevery = '1s'\narrivals = 'random'\nstragglers = 0.1\nincast = true",
    "[[shuffle]]\nburst = '1G'\nevery = '1s'\nstaging = '2G at 9G'\nengine = 'kernel'\nvrf = 'v'",
    "[[shuffle]]\nrate = '10G'\npeak = 4\nevery = '5s'",
    "[[ingest]]\ngpus = 16\nsamples = 100\nsample_size = '1MB'"};

TEST(WorkloadKeys, AllSurviveBeingStored) {
  for (const std::string load : kLoads) {
    const Plan plan = plan_with(
        "[[collective]]\nsize = '1G'\ncompute = '1s'\nsharding = 'fsdp'\noverlap = true\n" + load);
    const Plan stored = analysis::plan_from_json(analysis::plan_to_json(plan));
    EXPECT_TRUE(stored == plan) << load;
    for (std::size_t index = 0; index < plan.workloads.size(); ++index) {
      EXPECT_EQ(describe(stored.workloads[index]), describe(plan.workloads[index]));
    }
  }
}

// Gives every rank a port of that speed, except that the first host's is ten times slower. Then
// sizes the load as the controller does.
WorkloadPlan on_links(WorkloadPlan workload, double speed) {
  for (Rank& rank : workload.ranks) {
    rank.port = Port{.mtu = 1500, .link_rate = BitRate{rank.host == 0 ? speed / 10 : speed}};
  }
  workload.spec =
      sized_for_link(workload, *workload.shuffle(), sender_link_rate(workload).value_or(BitRate{}));
  return workload;
}

TEST(LoadKey, IsAShareOfTheLinkAtAnySpeedDespiteOneSlowLink) {
  constexpr double kPayloadShare = 1448.0 / 1538;
  for (const std::string keys :
       {"load = '35%'\nevery = '500ms'", "load = 0.35", "load = '35%'\nburst = '64K'"}) {
    for (const double speed : {20e6, 800e9}) {
      const WorkloadPlan workload = on_links(plan_with("[[shuffle]]\n" + keys).workloads[0], speed);
      const ShuffleSpec& spec = *workload.shuffle();
      EXPECT_NEAR(offered_rate(spec).value_or(BitRate{}).per_second / speed, 0.35 * kPayloadShare,
                  1e-5)
          << keys;
      EXPECT_LE(seconds_for(spec.burst, {0.35 * speed}), 0.5) << keys;

      const auto half = overrides_for(workload, {}, {4 * 0.5 * kPayloadShare * speed});
      EXPECT_THAT(half, testing::ElementsAre("shuffle.load=50%"));
    }
  }
}

TEST(LoadKey, IsReplacedByABurstFromAFlagAndConflictsWithOneInTheFile) {
  const std::string load = "[[shuffle]]\nload = '35%'\nevery = '1s'\nskew = 2\n";
  const ShuffleSpec sized =
      *plan_with(load, {"shuffle.burst=1MiB", "shuffle.incast=true"}).workloads[0].shuffle();
  EXPECT_EQ(std::tuple(sized.burst, sized.load, sized.skew.has_value()),
            std::tuple(kMiB, std::nullopt, false));
  const std::string burst = "[[shuffle]]\nburst = '1M'\nevery = '1s'\n";
  EXPECT_EQ(
      plan_with(burst, {"shuffle.load=10%", "host.all.link_rate=8G"}).workloads[0].shuffle()->burst,
      100'000'000U);
  EXPECT_THAT(test::error_of([&] { plan_with(load + "burst = '1M'"); }),
              HasSubstr("remove one of the two"));
  EXPECT_FALSE(plan_with(load, {"hosts=h1,h2"}).workloads[0].shuffle()->skew);
}

TEST(Scaling, EveryKindOfLoadOffersWhatABudgetAsks) {
  for (const std::string load : kLoads) {
    const Plan plan = plan_with(load);
    for (const double rate : {3e6, 70e9}) {
      const WorkloadPlan scaled =
          plan_with(load, overrides_for(plan.workloads[0], plan.timing, {rate})).workloads[0];
      const BitRate each = offered_rate(*scaled.shuffle()).value_or(BitRate{});
      EXPECT_NEAR(each.per_second * sender_count(scaled) / rate, 1, 0.01) << load;
    }
  }
}

}  // namespace
}  // namespace crosstalk::scenario
