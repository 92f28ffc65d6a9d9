#include "gen/commands/accept/schedule.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/util/units.h"

namespace crosstalk::accept {
namespace {

using analysis::TestKind;

constexpr std::size_t kMaxIncastNics = 8;  // Seven senders and one receiver.
constexpr Bytes kPingBytes = 8;
constexpr Bytes kMinSweepSize = 64 * kKiB;

// A message size that fills the link, yet leaves time for some dozens of iterations in a phase.
Bytes large_size(const AcceptSetup& setup) {
  const auto fits =
      static_cast<Bytes>(bytes_in(setup.options.profile.phase / 32, setup.median_link_rate()));
  return std::clamp(std::bit_floor(fits), 4 * kMinSweepSize, kGiB);
}

std::string name_on_rail(const AcceptSetup& setup, std::string_view prefix, std::size_t rail) {
  return setup.nics.back().rail > 0 ? fmt::format("{}-rail{}", prefix, rail) : std::string(prefix);
}

// A full round robin, or only its first rounds under --quick.
std::vector<std::vector<NicGroup>> pairing_rounds(const AcceptSetup& setup, std::size_t count) {
  auto rounds = round_robin(count);
  rounds.resize(setup.options.quick ? std::min(rounds.size(), kQuickRounds) : rounds.size());
  return rounds;
}

std::vector<TestRun> pair_runs(const AcceptSetup& setup, std::size_t rail, const NicGroup& nics) {
  std::vector<TestRun> runs;
  auto rounds = pairing_rounds(setup, nics.size());
  for (std::size_t number = 0; std::vector<NicGroup> & pairs : rounds) {
    for (NicGroup& pair : pairs) {
      pair = {nics[pair[0]], nics[pair[1]]};
    }
    const std::string suffix = fmt::format("-{:03}", ++number);
    runs.push_back({name_on_rail(setup, "bandwidth", rail) + suffix, TestKind::bandwidth, pairs,
                    large_size(setup)});
    runs.push_back(
        {name_on_rail(setup, "latency", rail) + suffix, TestKind::latency, pairs, kPingBytes});
  }
  return runs;
}

// Tests one pair of NICs for every two rails that a path joins. A rail has only one NIC in each
// run, so the flows are too few to collide on an uplink.
std::vector<TestRun> cross_rail_runs(const AcceptSetup& setup) {
  const std::vector<NicGroup> rails = setup.rails();
  std::vector<TestRun> runs;
  std::size_t rotation = 0;  // Advances with each pair, so that different hosts are sampled.
  for (const std::vector<NicGroup>& rail_pairs : pairing_rounds(setup, rails.size())) {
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
        if (partner.host != nic.host &&
            (!nic.plane || !partner.plane || nic.plane == partner.plane)) {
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

// Pairs the first half of each rail with its second half. If a rail has an odd number of NICs, a
// second run includes the one that was left over.
std::vector<TestRun> bisection_runs(const AcceptSetup& setup) {
  const std::vector<NicGroup> rails = setup.rails();
  const bool has_odd_rail =
      std::ranges::any_of(rails, [](const NicGroup& nics) { return nics.size() % 2 != 0; });
  std::vector<TestRun> runs;
  for (std::size_t turn = 0; turn < (has_odd_rail ? 2 : 1); ++turn) {
    TestRun run{fmt::format("bisection-{}", turn + 1), TestKind::bisection, {}, large_size(setup)};
    for (const NicGroup& nics : rails) {
      const std::size_t half = nics.size() / 2;
      for (std::size_t index = 0; index < half; ++index) {
        run.groups.push_back({nics[index], nics[index + half + turn * (nics.size() % 2)]});
      }
    }
    runs.push_back(std::move(run));
  }
  return runs;
}

// With N groups, each takes every Nth NIC of the rail, so that it spans the switches. The members
// of a group take turns as its receiver.
std::vector<TestRun> incast_runs(const AcceptSetup& setup, std::size_t rail, const NicGroup& nics) {
  std::vector<NicGroup> groups(divide_up(nics.size(), kMaxIncastNics));
  for (std::size_t index = 0; index < nics.size(); ++index) {
    groups[index % groups.size()].push_back(nics[index]);
  }
  const std::size_t turns = setup.options.quick ? 1 : groups.front().size();
  std::vector<TestRun> runs;
  for (std::size_t turn = 0; turn < turns && nics.size() > 2; ++turn) {
    TestRun run{fmt::format("{}-{}", name_on_rail(setup, "incast", rail), turn + 1),
                TestKind::incast,
                {},
                large_size(setup)};
    for (NicGroup group : groups) {
      if (turn < group.size()) {
        std::swap(group.front(), group[turn]);
        run.groups.push_back(std::move(group));
      }
    }
    runs.push_back(std::move(run));
  }
  return runs;
}

// The sizes are in ascending order, and only the largest has a limit.
std::vector<TestRun> sweep_runs(const AcceptSetup& setup, const std::vector<NicGroup>& rings) {
  const Bytes largest = large_size(setup);
  const Bytes factor = setup.options.quick ? 16 : 4;
  std::vector<TestRun> runs;
  for (Bytes size = largest; runs.size() < 2 || (size >= kMinSweepSize && !setup.options.quick);
       size /= factor) {
    runs.insert(runs.begin(), {fmt::format("sweep-{}", size), TestKind::all_reduce, rings, size,
                               size == largest});
  }
  return runs;
}

std::vector<TestRun> interference_runs(const AcceptSetup& setup, std::size_t rail,
                                       const NicGroup& nics) {
  return {
      {name_on_rail(setup, "tcp-outside", rail), TestKind::tcp_outside, {nics}, large_size(setup)},
      {name_on_rail(setup, "tcp-inside", rail), TestKind::tcp_inside, {nics}, large_size(setup)}};
}

using RunsOnRail = std::vector<TestRun> (*)(const AcceptSetup&, std::size_t rail, const NicGroup&);

// Tests one rail after another, skipping any that has fewer than two NICs.
std::vector<TestRun> rail_by_rail(const AcceptSetup& setup, RunsOnRail runs_on_rail) {
  const std::vector<NicGroup> rails = setup.rails();
  std::vector<TestRun> runs;
  for (std::size_t rail = 0; rail < rails.size(); ++rail) {
    if (rails[rail].size() > 1) {
      std::ranges::move(runs_on_rail(setup, rail, rails[rail]), std::back_inserter(runs));
    }
  }
  return runs;
}

}  // namespace

// This is the circle method for tournaments. The numbers stand in a list, and each is paired with
// the one at the same distance from the other end. After each round, all but the first rotate by
// one position. An odd count is padded with a dummy, whose partner sits out that round.
std::vector<std::vector<NicGroup>> round_robin(std::size_t count) {
  std::vector<std::size_t> circle(round_up<std::size_t>(count, 2));
  std::iota(circle.begin(), circle.end(), 0);
  std::vector<std::vector<NicGroup>> rounds(count < 2 ? 0 : circle.size() - 1);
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

std::vector<TestRun> runs_of(const AcceptSetup& setup, Stage stage) {
  std::vector<NicGroup> rings = setup.rails();
  std::erase_if(rings, [](const NicGroup& nics) { return nics.size() < 2; });
  if (rings.empty()) {
    return {};
  }
  switch (stage) {
    case Stage::doctor:
      break;  // It sends no load.
    case Stage::pairs:
      return rail_by_rail(setup, pair_runs);
    case Stage::rails:
      return cross_rail_runs(setup);
    case Stage::bisection:
      return bisection_runs(setup);
    case Stage::incast:
      return rail_by_rail(setup, incast_runs);
    case Stage::sweep:
      return sweep_runs(setup, rings);
    case Stage::interference:
      return rail_by_rail(setup, interference_runs);
    case Stage::soak:
      return {{"soak", TestKind::soak, rings, large_size(setup)}};
  }
  return {};
}

TestRun without_nics(TestRun run, const std::set<std::size_t>& nics) {
  const bool is_incast = run.traffic() == analysis::TestTraffic::incast;
  for (NicGroup& group : run.groups) {
    const bool lacks_receiver = is_incast && nics.contains(group.front());
    std::erase_if(group, [&](std::size_t nic) { return lacks_receiver || nics.contains(nic); });
  }
  std::erase_if(run.groups,
                [&](const NicGroup& group) { return group.size() < (is_incast ? 3U : 2U); });
  return run;
}

}  // namespace crosstalk::accept
