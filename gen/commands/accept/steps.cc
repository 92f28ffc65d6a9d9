#include "gen/commands/accept/steps.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "analysis/format/table.h"
#include "core/model/shuffle_size.h"
#include "core/util/text.h"

namespace crosstalk::accept {
namespace {

using analysis::TestKind;

constexpr std::size_t kLargestIncast = 8;  // Seven to one.
constexpr Bytes kPingBytes = 8;
constexpr Bytes kMinSize = 64 * kKiB;
constexpr Nanos kSoakPhase = 30s;
constexpr double kRatePerThread = 50e9;

// The median, so that one slow link changes no size.
BitRate link_rate(const AcceptSetup& setup) {
  std::vector<BitRate> rates;
  rates.reserve(setup.nics.size());
  for (const Nic& nic : setup.nics) {
    rates.push_back(nic.port.link_rate.value_or(kAssumedLinkRate));
  }
  std::ranges::sort(rates);
  return rates[rates.size() / 2];
}

// Large enough to fill the link, and small enough for some dozens of iterations in a phase.
Bytes large_size(const AcceptSetup& setup) {
  const auto fits =
      static_cast<Bytes>(bytes_in(setup.options.profile.phase / 32, link_rate(setup)));
  return std::clamp(std::bit_floor(fits), 4 * kMinSize, kGiB);
}

std::string name_on_rail(const AcceptSetup& setup, std::string_view stem, std::size_t rail) {
  return setup.nics.back().rail > 0 ? fmt::format("{}-rail{}", stem, rail) : std::string(stem);
}

void add_pairs(const AcceptSetup& setup, std::size_t rail, const Group& nics,
               std::vector<TestRun>& steps) {
  auto rounds = round_robin(nics.size());
  rounds.resize(setup.options.quick ? std::min(rounds.size(), kQuickRounds) : rounds.size());
  for (std::size_t number = 0; std::vector<Group> & pairs : rounds) {
    for (Group& pair : pairs) {
      pair = {nics[pair[0]], nics[pair[1]]};
    }
    const std::string round = fmt::format("-{:03}", ++number);
    steps.push_back({name_on_rail(setup, "bandwidth", rail) + round, TestKind::bandwidth, pairs,
                     large_size(setup)});
    steps.push_back(
        {name_on_rail(setup, "latency", rail) + round, TestKind::latency, pairs, kPingBytes});
  }
}

// One pair for every two rails that a path joins: too few at once to collide on an uplink.
std::vector<TestRun> across_rails(const AcceptSetup& setup) {
  const std::vector<Group> rails = setup.rails();
  auto rounds = round_robin(rails.size());
  rounds.resize(setup.options.quick ? std::min(rounds.size(), kQuickRounds) : rounds.size());
  std::vector<TestRun> steps;
  for (std::size_t sample = 0; const std::vector<Group>& rail_pairs : rounds) {
    TestRun step{fmt::format("across-rails-{}", steps.size() + 1),
                 TestKind::cross_rail,
                 {},
                 large_size(setup)};
    for (const Group& pair : rail_pairs) {
      const Group& theirs = rails[pair[1]];
      if (rails[pair[0]].empty()) {
        continue;
      }
      const std::size_t one = rails[pair[0]][sample++ % rails[pair[0]].size()];
      const Nic& nic = setup.nics[one];
      for (std::size_t ahead = 0; ahead < theirs.size(); ++ahead) {
        const std::size_t other = theirs[(sample + ahead) % theirs.size()];
        const Nic& partner = setup.nics[other];
        if (partner.host != nic.host &&
            (!nic.plane || !partner.plane || nic.plane == partner.plane)) {
          step.groups.push_back({one, other});
          break;
        }
      }
    }
    if (!step.groups.empty()) {
      steps.push_back(std::move(step));
    }
  }
  return steps;
}

// The first half of each rail with its second. If one is left over, a second run has it.
std::vector<TestRun> bisections(const AcceptSetup& setup) {
  const std::vector<Group> rails = setup.rails();
  const bool odd =
      std::ranges::any_of(rails, [](const Group& nics) { return nics.size() % 2 != 0; });
  std::vector<TestRun> steps;
  for (std::size_t turn = 0; turn < (odd ? 2 : 1); ++turn) {
    TestRun step{fmt::format("bisection-{}", turn + 1), TestKind::bisection, {}, large_size(setup)};
    for (const Group& nics : rails) {
      const std::size_t half = nics.size() / 2;
      for (std::size_t place = 0; place < half; ++place) {
        step.groups.push_back({nics[place], nics[place + half + turn * (nics.size() % 2)]});
      }
    }
    steps.push_back(std::move(step));
  }
  return steps;
}

// A group takes every so-manyth NIC, so that it spans the switches. Each receives in its turn.
void add_incasts(const AcceptSetup& setup, std::size_t rail, const Group& nics,
                 std::vector<TestRun>& steps) {
  std::vector<Group> groups(divide_up(nics.size(), kLargestIncast));
  for (std::size_t place = 0; place < nics.size(); ++place) {
    groups[place % groups.size()].push_back(nics[place]);
  }
  const std::size_t turns = setup.options.quick ? 1 : groups.front().size();
  for (std::size_t turn = 0; turn < turns && nics.size() > 2; ++turn) {
    TestRun step{fmt::format("{}-{}", name_on_rail(setup, "incast", rail), turn + 1),
                 TestKind::incast,
                 {},
                 large_size(setup)};
    for (Group group : groups) {
      if (turn < group.size()) {
        std::swap(group.front(), group[turn]);
        step.groups.push_back(std::move(group));
      }
    }
    steps.push_back(std::move(step));
  }
}

std::vector<TestRun> sweep(const AcceptSetup& setup, const std::vector<Group>& rings) {
  const Bytes largest = large_size(setup);
  const Bytes factor = setup.options.quick ? 16 : 4;
  std::vector<TestRun> steps;
  for (Bytes size = largest; steps.size() < 2 || (size >= kMinSize && !setup.options.quick);
       size /= factor) {
    steps.insert(steps.begin(), {fmt::format("sweep-{}", size), TestKind::all_reduce, rings, size,
                                 size == largest});
  }
  return steps;
}

Timing timing_of(const AcceptSetup& setup, TestKind test) {
  const Nanos usual = setup.options.profile.phase;
  Timing timing{.rounds = test >= TestKind::all_reduce && !setup.options.quick ? 3U : 1U,
                .warmup = std::min<Nanos>(usual / 2, 1s),
                .phase = test == TestKind::latency ? std::min<Nanos>(usual / 2, 1s) : usual,
                .deadline = 2 * usual + 3s};
  if (test == TestKind::soak) {
    timing.rounds =
        static_cast<std::uint32_t>(divide_up(setup.options.soak.count(), kSoakPhase.count()));
    timing.phase = setup.options.soak / timing.rounds;
  }
  return timing;
}

class Planner {
 public:
  Planner(const AcceptSetup& setup, const TestRun& step)
      : setup_(setup),
        step_(step),
        plan_{.name = step.name,
              .timing = timing_of(setup, step.test),
              .switches = setup.options.profile.switches,
              .only_together = !is_contest(step.test)} {
    constexpr int kMinReadings = 10;
    plan_.monitoring.sample_every =
        std::min(plan_.monitoring.sample_every, plan_.timing.phase / kMinReadings);
    plan_.monitoring.check_paths = false;  // The doctor has.
    for (const Group& group : step.groups) {
      add(group);
    }
  }

  const Plan& plan() const { return plan_; }

 private:
  void add(const Group& group) {
    if (step_.test == TestKind::incast) {
      for (const std::size_t sender : std::span{group}.subspan(1)) {
        add_collective("flow", {sender, group.front()}, {.op = Op::broadcast});
      }
    } else if (step_.test == TestKind::latency) {
      add_collective("pair", group, {});  // Two hops in turn.
    } else if (step_.test < TestKind::incast) {
      add_collective(
          "pair", group,
          {.verbs = {.queue_pairs = setup_.options.profile.queue_pairs}, .op = Op::sendrecv});
    } else {
      add_collective("ring", group, {});
    }
    if (is_contest(step_.test)) {
      add_shuffle(group);
    }
  }

  std::vector<Rank> ranks_of(const Group& group, TransportKind transport_kind) {
    std::vector<Rank> ranks;
    for (const std::size_t index : group) {
      const Nic& nic = setup_.nics[index];
      const auto [place, first] = hosts_.try_emplace(nic.host, plan_.hosts.size());
      if (first) {
        plan_.hosts.push_back(setup_.options.host_list.hosts[nic.host]);
      }
      ranks.push_back({static_cast<std::uint32_t>(place->second),
                       transport_kind == TransportKind::dpdk ? "" : nic.pick, transport_kind});
    }
    return ranks;
  }

  void add_collective(std::string_view noun, const Group& group, CollectiveSpec spec) {
    spec.size = step_.size;
    spec.transport = setup_.options.transport;
    spec.verbs.credit_dscp = setup_.roce;
    plan_.workloads.push_back({.name = fmt::format("{}{}", noun, plan_.workloads.size() + 1),
                               .dscp = setup_.roce,
                               .spec = spec,
                               .ranks = ranks_of(group, spec.transport)});
  }

  void add_shuffle(const Group& group) {
    constexpr double kMaxThreads = 16;
    const Profile& profile = setup_.options.profile;
    const bool inside = step_.test == TestKind::tcp_inside;
    const BitRate rate{link_rate(setup_).per_second * (inside ? profile.background : 1)};
    const auto threads = profile.threads.value_or(static_cast<std::uint32_t>(
        std::min(std::ceil(rate.per_second / kRatePerThread), kMaxThreads)));
    ShuffleSpec spec{.connections = round_up(2U, threads)};
    const Bytes streams = spec.connections * (group.size() - 1);
    spec.burst =
        std::max(static_cast<Bytes>(bytes_in(plan_.timing.phase / 8, rate)), 4 * kKiB * streams);
    spec.rate = inside ? std::optional(rate) : std::nullopt;
    plan_.workloads.push_back({.name = "tcp",
                               .dscp = inside ? setup_.roce : setup_.tcp,
                               .threads = threads,
                               .spec = spec,
                               .ranks = ranks_of(group, profile.engine)});
  }

  const AcceptSetup& setup_;
  const TestRun& step_;
  Plan plan_;
  std::map<std::uint32_t, std::size_t> hosts_;  // Each one's place in the plan.
};

// With what it takes to connect, to finish the last samples and to drain.
Nanos time_for(const AcceptSetup& setup, const TestRun& step) {
  constexpr Nanos kToSetUp = 750ms;
  const Timing timing = timing_of(setup, step.test);
  const Nanos phase = timing.warmup + timing.phase + kToSetUp;
  return kToSetUp + phase * timing.rounds * (is_contest(step.test) ? 3 : 1);
}

}  // namespace

std::vector<std::vector<Group>> round_robin(std::size_t count) {
  // All but the first move one seat on in each round. If the count is odd, one seat is empty.
  std::vector<std::size_t> local_ranks(round_up<std::size_t>(count, 2));
  std::iota(local_ranks.begin(), local_ranks.end(), 0);
  std::vector<std::vector<Group>> rounds(count < 2 ? 0 : local_ranks.size() - 1);
  for (std::vector<Group>& pairs : rounds) {
    for (std::size_t local_rank = 0; local_rank < local_ranks.size() / 2; ++local_rank) {
      if (const auto [one, other] = std::minmax(local_ranks[local_rank],
                                                local_ranks[local_ranks.size() - 1 - local_rank]);
          other < count) {
        pairs.push_back({one, other});
      }
    }
    std::rotate(local_ranks.begin() + 1, local_ranks.end() - 1, local_ranks.end());
  }
  return rounds;
}

std::vector<TestRun> steps_of(const AcceptSetup& setup, Stage part) {
  std::vector<TestRun> steps;
  std::vector<Group> rings;
  for (std::size_t rail = 0; const Group& nics : setup.rails()) {
    if (nics.size() > 1) {
      rings.push_back(nics);
      if (part == Stage::pairs) {
        add_pairs(setup, rail, nics, steps);
      } else if (part == Stage::incast) {
        add_incasts(setup, rail, nics, steps);
      } else if (part == Stage::interference) {
        steps.push_back({name_on_rail(setup, "tcp-outside", rail),
                         TestKind::tcp_outside,
                         {nics},
                         large_size(setup)});
        steps.push_back({name_on_rail(setup, "tcp-inside", rail),
                         TestKind::tcp_inside,
                         {nics},
                         large_size(setup)});
      }
    }
    ++rail;
  }
  if (rings.empty()) {
    return {};
  }
  if (part == Stage::soak) {
    return {{"soak", TestKind::soak, rings, large_size(setup)}};
  }
  if (part == Stage::rails) {
    return across_rails(setup);
  }
  if (part == Stage::bisection) {
    return bisections(setup);
  }
  return part == Stage::sweep ? sweep(setup, rings) : steps;
}

TestRun step_without(TestRun step, const std::set<std::size_t>& nics) {
  const bool is_incast = step.test == TestKind::incast;
  for (Group& group : step.groups) {
    const bool lacks_receiver = is_incast && nics.contains(group.front());
    std::erase_if(group, [&](std::size_t nic) { return lacks_receiver || nics.contains(nic); });
  }
  std::erase_if(step.groups,
                [&](const Group& group) { return group.size() < (is_incast ? 3U : 2U); });
  return step;
}

std::size_t workloads_in(TestKind test, const Group& group) {
  if (test == TestKind::incast) {
    return group.size() - 1;
  }
  return is_contest(test) ? 2 : 1;
}

Plan plan_of(const AcceptSetup& setup, const TestRun& step) { return Planner(setup, step).plan(); }

std::string forecast(const AcceptSetup& setup) {
  constexpr Nanos kForDoctor = 5s;
  analysis::Table table(1);
  Nanos total{};
  for (const Stage part : setup.options.parts) {
    const std::vector<TestRun> steps = steps_of(setup, part);
    if (!setup.has(part)) {
      continue;
    }
    Nanos time = part == Stage::doctor ? kForDoctor : 0s;
    for (const TestRun& step : steps) {
      time += time_for(setup, step);
    }
    total += time;
    table.add_row({std::string(name_of(part)),
                   part == Stage::doctor ? "no load" : count_of(steps.size(), "run"),
                   format_duration(std::chrono::round<std::chrono::seconds>(time))});
  }
  return fmt::format(
      "Testing {} on {} will take about {}, and longer if anything needs a retest:\n{}",
      count_of(setup.nics.size(), "NIC"), count_of(setup.options.host_list.hosts.size(), "host"),
      format_duration(std::chrono::round<std::chrono::seconds>(total)), table.text());
}

}  // namespace crosstalk::accept
