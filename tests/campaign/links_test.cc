// Measures how often the links stage is wrong, on seeded simulated fabrics with known faults. The
// manual's page on `accept` has the counts.

#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>
#include <iostream>
#include <memory>
#include <set>

#include "gen/commands/accept/links/links_stage.h"
#include "support/each_seed.h"
#include "support/simulated_fabric.h"

namespace crosstalk::test {
namespace {

using analysis::Verdict;

template <typename Value>
Value one_of(Random& random, std::initializer_list<Value> values) {
  return values.begin()[random.below(values.size())];
}

// The sizes are spread evenly on a logarithmic scale, from 8 to 8,192 NICs.
FabricShape draw_shape(std::uint64_t seed) {
  Random random(derive_seed(seed, 1));
  const auto nics =
      seed % 200 == 0 ? 8192 : static_cast<std::size_t>(8 * std::pow(1024, random.fraction()));
  FabricShape shape{.rails = nics < 32 ? 1 : one_of<std::size_t>(random, {1, 2, 4, 8}),
                    .seed = seed};
  shape.hosts = nics / shape.rails;
  do {
    shape.nics_per_leaf = one_of<std::size_t>(random, {2, 4, 8, 16, 32, 64});
  } while (shape.nics_per_leaf > shape.hosts || nics > 256 * shape.nics_per_leaf);
  shape.uplink_rate = one_of(random, {200e9, 400e9, 400e9, 800e9});
  const double oversubscription = one_of(random, {0.5, 1.0, 1.0, 2.0, 4.0});
  shape.spines = std::clamp<std::size_t>(
      static_cast<std::size_t>(static_cast<double>(shape.nics_per_leaf) * 400e9 /
                               shape.uplink_rate / oversubscription),
      2, 64);
  shape.rail_only = shape.rails > 1 && random.below(4) == 0;
  shape.hosts_on_one_leaf =
      !shape.rail_only && shape.nics_per_leaf >= 2 * shape.rails && random.below(3) == 0;
  shape.shares_pcie = shape.rails > 1 && random.below(5) == 0;
  // Between two leaves, only a list or the counters can show that a spine is missing.
  shape.has_counters = SimulatedFabric(shape).leaves_per_plane() < 5 || random.below(2) == 0;
  return shape;
}

void draw_faults(Random& random, SimulatedFabric& fabric) {
  const std::vector<std::string> host_links = fabric.host_links();
  const std::vector<std::string> uplinks = fabric.uplinks();
  for (std::size_t count = random.below(4); count > 0; --count) {
    const bool is_uplink = !uplinks.empty() && random.below(3) > 0;
    const std::vector<std::string>& links = is_uplink ? uplinks : host_links;
    const std::string& link = links[random.below(links.size())];
    const std::uint64_t directions = 1 + random.below(3);
    LinkFault fault{.up = (directions & 1) != 0, .down = (directions & 2) != 0};
    if (const std::uint64_t kind = random.below(is_uplink ? 5 : 4); kind == 4) {
      fault = {.speed = 0};
    } else if (kind == 3) {
      fault.loss = one_of(random, {0.003, 0.01, 0.05});
    } else {
      // No test can tell an 800G uplink from a 500G one, if its leaf has only one 400G NIC.
      fault.speed = (0.05 + 0.8 * random.fraction()) * fabric.reachable_share(link);
    }
    fabric.faults[link] = fault;
  }
}

struct LinkTally {
  std::size_t healthy = 0;
  std::size_t healthy_passed = 0;
  std::size_t healthy_failed = 0;
  std::size_t faulty = 0;
  std::size_t faulty_failed = 0;
  std::size_t faulty_passed = 0;
  std::size_t bad_links = 0;
  std::size_t named_exactly = 0;  // Alone in a finding, and failed in just its bad directions.
  std::size_t twin_links =
      0;  // Bad uplinks between two leaves, which share every path with another.
  std::size_t twins_named = 0;
  std::size_t good_links_named_alone = 0;
  std::size_t most_runs_when_healthy = 0;
};

void tally_names(const SimulatedFabric& fabric, const accept::LinksOutcome& outcome,
                 std::uint64_t seed, LinkTally& tally) {
  std::set<std::string> bad;
  for (const auto& [link, fault] : fabric.faults) {
    const std::string name = fabric.reported_name(link);
    bad.insert(name);
    const auto result = std::ranges::find(outcome.links, name, &analysis::LinkResult::name);
    const bool has_directions =
        result != outcome.links.end() &&
        (result->missing ? fault.speed == 0
                         : (result->up.verdict == Verdict::fail) == fault.up &&
                               (result->down.verdict == Verdict::fail) == fault.down);
    const bool is_exact = has_directions && std::ranges::count(outcome.findings, std::vector{name},
                                                               &analysis::Finding::where) > 0;
    if (link.starts_with("leaf") && fault.speed > 0 && fabric.leaves_per_plane() == 2) {
      ++tally.twin_links;
      tally.twins_named +=
          result != outcome.links.end() && result->verdict() == Verdict::fail ? 1 : 0;
      continue;
    }
    ++tally.bad_links;
    tally.named_exactly += is_exact ? 1 : 0;
    if (!is_exact) {
      std::cout << "Fabric " << seed << " did not name " << link << " exactly.\n";
    }
  }
  for (const analysis::Finding& finding : outcome.findings) {
    if (finding.where.size() == 1 && !bad.contains(finding.where.front())) {
      ++tally.good_links_named_alone;
      std::cout << "Fabric " << seed << " named " << finding.where.front() << ": "
                << finding.evidence << ".\n";
    }
  }
}

struct TestedFabric {
  std::unique_ptr<SimulatedFabric> fabric;
  accept::LinksOutcome outcome;
};

TestedFabric test_fabric(std::uint64_t seed) {
  const FabricShape shape = draw_shape(seed);
  auto fabric = std::make_unique<SimulatedFabric>(shape);
  Random random(derive_seed(seed, 2));
  draw_faults(random, *fabric);
  accept::AcceptOptions options = options_for(
      shape,
      shape.has_counters ? "" : fmt::format("topology.uplink = \"{}G\"", shape.uplink_rate / 1e9));
  options.transport = shape.hosts * shape.rails < 100 && seed % 4 == 0 ? TransportKind::kernel
                                                                       : TransportKind::rdma;
  accept::LinksOutcome outcome = accept::test_links(fabric->discover(std::move(options)), *fabric);
  return {std::move(fabric), std::move(outcome)};
}

void tally_verdict(const SimulatedFabric& fabric, const accept::LinksOutcome& outcome,
                   std::uint64_t seed, LinkTally& tally) {
  EXPECT_LE(fabric.highest_load, 1.001)
      << "Fabric " << seed << " was asked for more than it can carry";
  if (fabric.faults.empty()) {
    ++tally.healthy;
    tally.healthy_passed += outcome.verdict == Verdict::pass ? 1 : 0;
    tally.healthy_failed += outcome.verdict == Verdict::fail ? 1 : 0;
    tally.most_runs_when_healthy = std::max(tally.most_runs_when_healthy, fabric.runs);
    EXPECT_EQ(outcome.links.size(), fabric.host_links().size() + fabric.uplinks().size()) << seed;
    if (outcome.verdict != Verdict::pass) {
      std::cout << "Healthy fabric " << seed << ": " << outcome.note << ".\n";
    }
  } else {
    ++tally.faulty;
    tally.faulty_passed += outcome.verdict == Verdict::pass ? 1 : 0;
    tally.faulty_failed += outcome.verdict == Verdict::fail ? 1 : 0;
    EXPECT_NE(outcome.verdict, Verdict::pass) << seed;
  }
}

TEST(LinksCampaign, NoFaultyFabricPassesAndBadLinksAreNamed) {
  const char* wanted = std::getenv("CAMPAIGN_FABRICS");  // NOLINT(concurrency-mt-unsafe)
  const std::uint64_t count = wanted != nullptr ? std::stoull(wanted) : 1000;
  LinkTally tally;
  for_each_seed(count, test_fabric, [&](std::uint64_t seed, const TestedFabric& tested) {
    tally_verdict(*tested.fabric, tested.outcome, seed, tally);
    tally_names(*tested.fabric, tested.outcome, seed, tally);
  });
  std::cout << fmt::format(
      "Healthy fabrics: {}, of which {} passed and {} failed, in at most {} runs.\n"
      "Faulty fabrics: {}, of which {} failed and {} passed.\n"
      "Bad links named exactly: {} of {}. Named with their twin: {} of {}. Good links named alone: "
      "{}.\n",
      tally.healthy, tally.healthy_passed, tally.healthy_failed, tally.most_runs_when_healthy,
      tally.faulty, tally.faulty_failed, tally.faulty_passed, tally.named_exactly, tally.bad_links,
      tally.twins_named, tally.twin_links, tally.good_links_named_alone);
  EXPECT_GE(100 * tally.named_exactly, 99 * tally.bad_links);
  EXPECT_EQ(tally.good_links_named_alone, 0);
  EXPECT_LE(100 * tally.healthy_failed, tally.healthy);
  EXPECT_GE(100 * tally.healthy_passed, 95 * tally.healthy);
}

}  // namespace
}  // namespace crosstalk::test
