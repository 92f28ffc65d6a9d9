#include "gen/commands/accept/schedule.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <set>

#include "core/util/units.h"
#include "gen/commands/accept/flows/flow_schedule.h"

namespace crosstalk::accept {
namespace {

using analysis::TestKind;

constexpr Bytes kPingBytes = 8;
constexpr Bytes kMinSweepSize = 64 * kKiB;
// With less than this for each of its ranks, a ring is limited by latency and not by its links.
constexpr Bytes kRingBytesPerRank = 4 * kMiB;
// With less than this, even on a slow link, its messages do not fill their packets.
constexpr Bytes kMinRingBytesPerRank = 16 * kKiB;

// A message size that fills the link, yet leaves time for some dozens of iterations in a phase.
Bytes large_size(const AcceptSetup& setup, std::size_t ranks = 2) {
  const auto fits =
      static_cast<Bytes>(bytes_in(setup.options.profile.phase / 32, setup.median_link_rate));
  return std::clamp(std::bit_floor(fits),
                    std::max(4 * kMinSweepSize, std::bit_ceil(ranks * kMinRingBytesPerRank)),
                    std::max(kGiB, std::bit_ceil(ranks * kRingBytesPerRank)));
}

// Traffic that is not steered stays within one of these: a plane, or a leaf with a bad uplink.
using Island = std::pair<std::uint32_t, std::optional<std::uint32_t>>;

Island island_of(const AcceptSetup& setup, const Nic& nic) {
  const FabricLeaf& leaf = setup.fabric.leaves[nic.leaf];
  return {leaf.plane, leaf.has_bad_uplink ? std::optional(nic.leaf) : std::nullopt};
}

// Divides a rail's NICs by their islands, and orders them leaf by leaf. A NIC that is alone is left
// out.
std::vector<NicGroup> rings_of(const AcceptSetup& setup, const NicGroup& rail) {
  std::map<Island, NicGroup> by_island;
  for (const std::size_t nic : rail) {
    by_island[island_of(setup, setup.nics[nic])].push_back(nic);
  }
  std::vector<NicGroup> rings;
  for (auto& [island, nics] : by_island) {
    std::ranges::stable_sort(nics, {}, [&](std::size_t nic) { return setup.nics[nic].leaf; });
    if (nics.size() > 1) {
      rings.push_back(std::move(nics));
    }
  }
  return rings;
}

std::vector<NicGroup> rings_on(const AcceptSetup& setup, std::span<const NicGroup> rails) {
  std::vector<NicGroup> rings;
  for (const NicGroup& rail : rails) {
    std::ranges::move(rings_of(setup, rail), std::back_inserter(rings));
  }
  return rings;
}

// Tests one pair of NICs for every two rails that a path joins. A rail has only one NIC in each
// run, so the flows are too few to collide on an uplink.
std::vector<TestRun> cross_rail_runs(const AcceptSetup& setup) {
  const std::vector<NicGroup> rails = setup.rails();
  std::vector<TestRun> runs;
  std::size_t rotation = 0;  // Advances with each pair, so that different hosts are sampled.
  for (const std::vector<NicGroup>& rail_pairs :
       round_robin(rails.size(), pairing_round_count(setup, rails.size()))) {
    TestRun run{fmt::format("across-rails-{}", runs.size() + 1),
                TestKind::cross_rail,
                {},
                large_size(setup)};
    for (const NicGroup& rail_pair : rail_pairs) {
      const NicGroup& first_rail = rails[rail_pair[0]];
      const NicGroup& second_rail = rails[rail_pair[1]];
      if (first_rail.empty()) {
        continue;
      }
      const std::size_t first = first_rail[rotation++ % first_rail.size()];
      const Nic& nic = setup.nics[first];
      for (std::size_t offset = 0; offset < second_rail.size(); ++offset) {
        const std::size_t second = second_rail[(rotation + offset) % second_rail.size()];
        const Nic& partner = setup.nics[second];
        if (partner.host != nic.host && island_of(setup, nic) == island_of(setup, partner)) {
          run.groups.push_back({first, second});
          break;
        }
      }
    }
    if (!run.groups.empty()) {
      runs.push_back(std::move(run));
    }
  }
  return runs;
}

// The sizes are in ascending order, and only the largest has a limit.
std::vector<TestRun> sweep_runs(const AcceptSetup& setup) {
  const std::vector<NicGroup> rails = setup.rails();
  const Bytes largest = large_size(setup, setup.options.host_list.hosts.size());
  const Bytes factor = setup.options.quick ? 16 : 4;
  std::vector<TestRun> runs;
  for (Bytes size = largest / factor;
       runs.empty() || (size >= kMinSweepSize && !setup.options.quick); size /= factor) {
    runs.insert(runs.begin(), {fmt::format("sweep-{}", size), TestKind::all_reduce,
                               rings_on(setup, rails), size, false});
  }
  const std::vector<std::vector<std::size_t>> batches = rail_batches(setup, true);
  for (const std::vector<std::size_t>& batch : batches) {
    std::vector<NicGroup> batch_rails;
    std::ranges::transform(batch, std::back_inserter(batch_rails),
                           [&](std::size_t rail) { return rails[rail]; });
    const std::string name = fmt::format("sweep-{}", largest);
    runs.push_back({batches.size() > 1 ? name_on_rail(setup, name, batch.front()) : name,
                    TestKind::all_reduce, rings_on(setup, batch_rails), largest});
  }
  return runs;
}

std::vector<TestRun> all_pair_runs(const AcceptSetup& setup) {
  std::vector<TestRun> runs;
  for (std::size_t rail = 0; const NicGroup& nics : setup.rails()) {
    std::ranges::move(pair_runs(setup, rail++, nics, pairing_round_count(setup, nics.size())),
                      std::back_inserter(runs));
  }
  return runs;
}

std::vector<TestRun> runs_with_any_groups(const AcceptSetup& setup, Stage stage,
                                          const Steerer& steer_round) {
  switch (stage) {
    case Stage::doctor:
    case Stage::links:
      break;
    case Stage::pairs:
      return all_pair_runs(setup);
    case Stage::rails:
      return cross_rail_runs(setup);
    case Stage::bisection:
      return bisection_runs(setup, steer_round);
    case Stage::incast:
      return incast_runs(setup);
    case Stage::sweep:
      return sweep_runs(setup);
    case Stage::interference:
      return interference_runs(setup);
    case Stage::soak:
      return {{"soak", TestKind::soak, rings_on(setup, setup.rails()),
               large_size(setup, setup.options.host_list.hosts.size())}};
  }
  return {};
}

// The leaves whose uplinks the group's traffic crosses.
std::set<std::uint32_t> crossed_leaves(const AcceptSetup& setup, const NicGroup& group) {
  std::set<std::uint32_t> leaves;
  for (const std::size_t nic : group) {
    leaves.insert(setup.nics[nic].leaf);
  }
  return leaves.size() > 1 ? leaves : std::set<std::uint32_t>{};
}

}  // namespace

// This is the circle method for tournaments. The numbers stand in a list, and each is paired with
// the one at the same distance from the other end. After each round, all but the first rotate by
// one position. An odd count is padded with a dummy, whose partner sits out that round.
std::vector<std::vector<NicGroup>> round_robin(std::size_t count, std::size_t max_rounds) {
  std::vector<std::size_t> circle(round_up<std::size_t>(count, 2));
  std::iota(circle.begin(), circle.end(), 0);
  std::vector<std::vector<NicGroup>> rounds(count < 2 ? 0
                                                      : std::min(circle.size() - 1, max_rounds));
  for (std::vector<NicGroup>& pairs : rounds) {
    for (std::size_t position = 0; position < circle.size() / 2; ++position) {
      if (const auto [low, high] =
              std::minmax(circle[position], circle[circle.size() - 1 - position]);
          high < count) {
        pairs.push_back({low, high});
      }
    }
    std::rotate(circle.begin() + 1, circle.end() - 1, circle.end());
  }
  return rounds;
}

std::size_t pairing_round_count(const AcceptSetup& setup, std::size_t count) {
  const std::size_t all = count < 2 ? 0 : round_up<std::size_t>(count, 2) - 1;
  return setup.options.quick ? std::min(all, kQuickRounds) : all;
}

std::vector<TestRun> pair_runs(const AcceptSetup& setup, std::size_t rail, const NicGroup& nics,
                               std::size_t rounds) {
  std::vector<TestRun> runs;
  const Bytes size = large_size(setup);
  for (std::size_t number = 0; std::vector<NicGroup> & pairs : round_robin(nics.size(), rounds)) {
    for (NicGroup& pair : pairs) {
      pair = {nics[pair[0]], nics[pair[1]]};
    }
    std::erase_if(pairs, [&](const NicGroup& pair) {
      return island_of(setup, setup.nics[pair[0]]) != island_of(setup, setup.nics[pair[1]]);
    });
    const std::string suffix = fmt::format("-{:03}", ++number);
    runs.push_back(
        {name_on_rail(setup, "bandwidth", rail) + suffix, TestKind::bandwidth, pairs, size});
    runs.push_back(
        {name_on_rail(setup, "latency", rail) + suffix, TestKind::latency, pairs, kPingBytes});
  }
  return runs;
}

std::vector<TestRun> runs_of(const AcceptSetup& setup, Stage stage, const Steerer& steer_round) {
  std::vector<TestRun> runs = runs_with_any_groups(setup, stage, steer_round);
  std::erase_if(runs, [](const TestRun& run) { return run.groups.empty(); });
  return runs;
}

std::vector<std::vector<std::size_t>> rail_batches(const AcceptSetup& setup, bool apart_on_leaves) {
  struct Batch {
    std::map<std::size_t, double> rates;  // On each shared limit.
    std::set<std::uint32_t> leaves;
  };
  std::vector<Batch> batches;
  std::vector<std::vector<std::size_t>> rails_by_batch;
  for (std::size_t rail = 0; const NicGroup& nics : setup.rails()) {
    const auto with_rail = [&](Batch batch) -> std::optional<Batch> {
      for (const std::uint32_t leaf :
           apart_on_leaves ? crossed_leaves(setup, nics) : std::set<std::uint32_t>{}) {
        if (!batch.leaves.insert(leaf).second) {
          return std::nullopt;
        }
      }
      for (const std::size_t nic : nics) {
        for (const std::size_t limit : setup.nics[nic].shared_limits) {
          batch.rates[limit] += setup.nics[nic].rate.per_second;
          if (batch.rates[limit] > setup.fabric.shared_limits[limit].per_second) {
            return std::nullopt;
          }
        }
      }
      return batch;
    };
    const std::size_t index =
        std::ranges::find_if(batches,
                             [&](const Batch& batch) { return with_rail(batch).has_value(); }) -
        batches.begin();
    batches.resize(std::max(batches.size(), index + 1));
    rails_by_batch.resize(batches.size());
    batches[index] = with_rail(batches[index]).value_or(Batch{});
    rails_by_batch[index].push_back(rail++);
  }
  return rails_by_batch;
}

std::string name_on_rail(const AcceptSetup& setup, std::string_view prefix, std::size_t rail) {
  return setup.nics.back().rail > 0 ? fmt::format("{}-rail{}", prefix, rail) : std::string(prefix);
}

std::vector<double> fair_shares(const AcceptSetup& setup, const TestRun& run) {
  std::map<std::uint32_t, std::size_t> groups_by_leaf;
  for (const NicGroup& group : run.groups) {
    for (const std::uint32_t leaf : crossed_leaves(setup, group)) {
      ++groups_by_leaf[leaf];
    }
  }
  const std::vector<std::size_t> uplinks = setup.fabric.uplink_counts();
  std::vector<double> shares;
  for (const NicGroup& group : run.groups) {
    double& share = shares.emplace_back(1);
    for (const std::uint32_t leaf : crossed_leaves(setup, group)) {
      // ECMP may put all of a group's few flows on one uplink.
      const std::size_t per_uplink =
          uplinks[leaf] == 0 ? 1 : divide_up(groups_by_leaf[leaf], uplinks[leaf]);
      share = std::min(share, setup.fabric.leaves[leaf].uplink_rate.per_second /
                                  static_cast<double>(per_uplink) /
                                  setup.nics[group.front()].rate.per_second);
    }
  }
  return shares;
}

void erase_groups_if(TestRun& run, const std::function<bool(const NicGroup&)>& predicate) {
  std::vector<GroupLoad> loads = std::exchange(run.loads, {});
  for (std::size_t index = 0; NicGroup & group : std::exchange(run.groups, {})) {
    if (!predicate(group)) {
      run.groups.push_back(std::move(group));
      if (!loads.empty()) {
        run.loads.push_back(std::move(loads[index]));
      }
    }
    ++index;
  }
}

void remove_lost_nics(const AcceptSetup& setup, TestRun& run) {
  const auto is_lost = [&](std::size_t nic) { return setup.nics[nic].is_lost; };
  if (run.traffic() == analysis::TestTraffic::ring) {
    for (NicGroup& ring : run.groups) {
      std::erase_if(ring, is_lost);
    }
  }
  erase_groups_if(run, [&](const NicGroup& group) {
    return group.size() < 2 || std::ranges::any_of(group, is_lost);
  });
}

}  // namespace crosstalk::accept
