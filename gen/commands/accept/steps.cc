#include "gen/accept/steps.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "analysis/grid.h"
#include "core/shuffle_size.h"
#include "core/text.h"

namespace crosstalk::accept {
namespace {

using analysis::Exam;

constexpr std::size_t kLargestIncast = 8;  // Seven to one.
constexpr Bytes kPingBytes = 8;
constexpr Bytes kLeastSize = 64 * kKiB;
constexpr Nanos kSoakPhase = 30s;
constexpr double kRatePerThread = 50e9;

// The median, so that one slow link changes no size.
BitRate link_rate(const Bench& bench) {
  std::vector<BitRate> rates;
  rates.reserve(bench.nics.size());
  for (const Nic& nic : bench.nics) {
    rates.push_back(nic.port.link_rate.value_or(kAssumedLinkRate));
  }
  std::ranges::sort(rates);
  return rates[rates.size() / 2];
}

// Large enough to fill the link, and small enough for some dozens of iterations in a phase.
Bytes large_size(const Bench& bench) {
  const auto fits = static_cast<Bytes>(bytes_in(bench.orders.profile.phase / 32, link_rate(bench)));
  return std::clamp(std::bit_floor(fits), 4 * kLeastSize, kGiB);
}

std::string name_on_rail(const Bench& bench, std::string_view stem, std::size_t rail) {
  return bench.nics.back().rail > 0 ? fmt::format("{}-rail{}", stem, rail) : std::string(stem);
}

void add_pairs(const Bench& bench, std::size_t rail, const Group& nics, std::vector<Step>& steps) {
  auto rounds = round_robin(nics.size());
  rounds.resize(bench.orders.quick ? std::min(rounds.size(), kQuickRounds) : rounds.size());
  for (std::size_t number = 0; std::vector<Group> & pairs : rounds) {
    for (Group& pair : pairs) {
      pair = {nics[pair[0]], nics[pair[1]]};
    }
    const std::string round = fmt::format("-{:03}", ++number);
    steps.push_back({name_on_rail(bench, "bandwidth", rail) + round, Exam::bandwidth, pairs,
                     large_size(bench)});
    steps.push_back(
        {name_on_rail(bench, "latency", rail) + round, Exam::latency, pairs, kPingBytes});
  }
}

// One pair for every two rails that a path joins: too few at once to collide on an uplink.
std::vector<Step> across_rails(const Bench& bench) {
  const std::vector<Group> rails = bench.rails();
  auto rounds = round_robin(rails.size());
  rounds.resize(bench.orders.quick ? std::min(rounds.size(), kQuickRounds) : rounds.size());
  std::vector<Step> steps;
  for (std::size_t sample = 0; const std::vector<Group>& rail_pairs : rounds) {
    Step step{
        fmt::format("across-rails-{}", steps.size() + 1), Exam::cross_rail, {}, large_size(bench)};
    for (const Group& pair : rail_pairs) {
      const Group& theirs = rails[pair[1]];
      if (rails[pair[0]].empty()) {
        continue;
      }
      const std::size_t one = rails[pair[0]][sample++ % rails[pair[0]].size()];
      const Nic& nic = bench.nics[one];
      for (std::size_t ahead = 0; ahead < theirs.size(); ++ahead) {
        const std::size_t other = theirs[(sample + ahead) % theirs.size()];
        const Nic& partner = bench.nics[other];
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
std::vector<Step> bisections(const Bench& bench) {
  const std::vector<Group> rails = bench.rails();
  const bool odd =
      std::ranges::any_of(rails, [](const Group& nics) { return nics.size() % 2 != 0; });
  std::vector<Step> steps;
  for (std::size_t turn = 0; turn < (odd ? 2 : 1); ++turn) {
    Step step{fmt::format("bisection-{}", turn + 1), Exam::bisection, {}, large_size(bench)};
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
void add_incasts(const Bench& bench, std::size_t rail, const Group& nics,
                 std::vector<Step>& steps) {
  std::vector<Group> groups(divide_up(nics.size(), kLargestIncast));
  for (std::size_t place = 0; place < nics.size(); ++place) {
    groups[place % groups.size()].push_back(nics[place]);
  }
  const std::size_t turns = bench.orders.quick ? 1 : groups.front().size();
  for (std::size_t turn = 0; turn < turns && nics.size() > 2; ++turn) {
    Step step{fmt::format("{}-{}", name_on_rail(bench, "incast", rail), turn + 1),
              Exam::incast,
              {},
              large_size(bench)};
    for (Group group : groups) {
      if (turn < group.size()) {
        std::swap(group.front(), group[turn]);
        step.groups.push_back(std::move(group));
      }
    }
    steps.push_back(std::move(step));
  }
}

std::vector<Step> sweep(const Bench& bench, const std::vector<Group>& rings) {
  const Bytes largest = large_size(bench);
  const Bytes factor = bench.orders.quick ? 16 : 4;
  std::vector<Step> steps;
  for (Bytes size = largest; steps.size() < 2 || (size >= kLeastSize && !bench.orders.quick);
       size /= factor) {
    steps.insert(steps.begin(),
                 {fmt::format("sweep-{}", size), Exam::all_reduce, rings, size, size == largest});
  }
  return steps;
}

Timing timing_of(const Bench& bench, Exam test) {
  const Nanos usual = bench.orders.profile.phase;
  Timing timing{.rounds = test >= Exam::all_reduce && !bench.orders.quick ? 3U : 1U,
                .warmup = std::min<Nanos>(usual / 2, 1s),
                .phase = test == Exam::latency ? std::min<Nanos>(usual / 2, 1s) : usual,
                .deadline = 2 * usual + 3s};
  if (test == Exam::soak) {
    timing.rounds =
        static_cast<std::uint32_t>(divide_up(bench.orders.soak.count(), kSoakPhase.count()));
    timing.phase = bench.orders.soak / timing.rounds;
  }
  return timing;
}

class Planner {
 public:
  Planner(const Bench& bench, const Step& step)
      : bench_(bench),
        step_(step),
        plan_{.name = step.name,
              .timing = timing_of(bench, step.test),
              .switches = bench.orders.profile.switches,
              .only_together = !is_contest(step.test)} {
    constexpr int kLeastReadings = 10;
    plan_.watching.sample_every =
        std::min(plan_.watching.sample_every, plan_.timing.phase / kLeastReadings);
    plan_.watching.check_paths = false;  // The doctor has.
    for (const Group& group : step.groups) {
      add(group);
    }
  }

  const Plan& plan() const { return plan_; }

 private:
  void add(const Group& group) {
    if (step_.test == Exam::incast) {
      for (const std::size_t sender : std::span{group}.subspan(1)) {
        add_collective("flow", {sender, group.front()}, {.op = Op::broadcast});
      }
    } else if (step_.test == Exam::latency) {
      add_collective("pair", group, {});  // Two hops in turn.
    } else if (step_.test < Exam::incast) {
      add_collective(
          "pair", group,
          {.verbs = {.queue_pairs = bench_.orders.profile.queue_pairs}, .op = Op::sendrecv});
    } else {
      add_collective("ring", group, {});
    }
    if (is_contest(step_.test)) {
      add_shuffle(group);
    }
  }

  std::vector<Rank> ranks_of(const Group& group, Carrier carrier) {
    std::vector<Rank> ranks;
    for (const std::size_t index : group) {
      const Nic& nic = bench_.nics[index];
      const auto [place, first] = hosts_.try_emplace(nic.host, plan_.hosts.size());
      if (first) {
        plan_.hosts.push_back(bench_.orders.roster.hosts[nic.host]);
      }
      ranks.push_back({static_cast<std::uint32_t>(place->second),
                       carrier == Carrier::dpdk ? "" : nic.pick, carrier});
    }
    return ranks;
  }

  void add_collective(std::string_view noun, const Group& group, CollectiveSpec spec) {
    spec.size = step_.size;
    spec.transport = bench_.orders.transport;
    spec.verbs.credit_dscp = bench_.roce;
    plan_.workloads.push_back({.name = fmt::format("{}{}", noun, plan_.workloads.size() + 1),
                               .dscp = bench_.roce,
                               .spec = spec,
                               .ranks = ranks_of(group, spec.transport)});
  }

  void add_shuffle(const Group& group) {
    constexpr double kMostThreads = 16;
    const Profile& profile = bench_.orders.profile;
    const bool inside = step_.test == Exam::tcp_inside;
    const BitRate rate{link_rate(bench_).per_second * (inside ? profile.background : 1)};
    const auto threads = profile.threads.value_or(static_cast<std::uint32_t>(
        std::min(std::ceil(rate.per_second / kRatePerThread), kMostThreads)));
    ShuffleSpec spec{.connections = round_up(2U, threads)};
    const Bytes streams = spec.connections * (group.size() - 1);
    spec.burst =
        std::max(static_cast<Bytes>(bytes_in(plan_.timing.phase / 8, rate)), 4 * kKiB * streams);
    spec.rate = inside ? std::optional(rate) : std::nullopt;
    plan_.workloads.push_back({.name = "tcp",
                               .dscp = inside ? bench_.roce : bench_.tcp,
                               .threads = threads,
                               .spec = spec,
                               .ranks = ranks_of(group, profile.engine)});
  }

  const Bench& bench_;
  const Step& step_;
  Plan plan_;
  std::map<std::uint32_t, std::size_t> hosts_;  // Each one's place in the plan.
};

// With what it takes to connect, to finish the last samples and to drain.
Nanos time_for(const Bench& bench, const Step& step) {
  constexpr Nanos kToSetUp = 750ms;
  const Timing timing = timing_of(bench, step.test);
  const Nanos phase = timing.warmup + timing.phase + kToSetUp;
  return kToSetUp + phase * timing.rounds * (is_contest(step.test) ? 3 : 1);
}

}  // namespace

std::vector<std::vector<Group>> round_robin(std::size_t count) {
  // All but the first move one seat on in each round. If the count is odd, one seat is empty.
  std::vector<std::size_t> seats(round_up<std::size_t>(count, 2));
  std::iota(seats.begin(), seats.end(), 0);
  std::vector<std::vector<Group>> rounds(count < 2 ? 0 : seats.size() - 1);
  for (std::vector<Group>& pairs : rounds) {
    for (std::size_t seat = 0; seat < seats.size() / 2; ++seat) {
      if (const auto [one, other] = std::minmax(seats[seat], seats[seats.size() - 1 - seat]);
          other < count) {
        pairs.push_back({one, other});
      }
    }
    std::rotate(seats.begin() + 1, seats.end() - 1, seats.end());
  }
  return rounds;
}

std::vector<Step> steps_of(const Bench& bench, Part part) {
  std::vector<Step> steps;
  std::vector<Group> rings;
  for (std::size_t rail = 0; const Group& nics : bench.rails()) {
    if (nics.size() > 1) {
      rings.push_back(nics);
      if (part == Part::pairs) {
        add_pairs(bench, rail, nics, steps);
      } else if (part == Part::incast) {
        add_incasts(bench, rail, nics, steps);
      } else if (part == Part::interference) {
        steps.push_back({name_on_rail(bench, "tcp-outside", rail),
                         Exam::tcp_outside,
                         {nics},
                         large_size(bench)});
        steps.push_back(
            {name_on_rail(bench, "tcp-inside", rail), Exam::tcp_inside, {nics}, large_size(bench)});
      }
    }
    ++rail;
  }
  if (rings.empty()) {
    return {};
  }
  if (part == Part::soak) {
    return {{"soak", Exam::soak, rings, large_size(bench)}};
  }
  if (part == Part::rails) {
    return across_rails(bench);
  }
  if (part == Part::bisection) {
    return bisections(bench);
  }
  return part == Part::sweep ? sweep(bench, rings) : steps;
}

Step step_without(Step step, const std::set<std::size_t>& nics) {
  const bool is_incast = step.test == Exam::incast;
  for (Group& group : step.groups) {
    const bool lacks_receiver = is_incast && nics.contains(group.front());
    std::erase_if(group, [&](std::size_t nic) { return lacks_receiver || nics.contains(nic); });
  }
  std::erase_if(step.groups,
                [&](const Group& group) { return group.size() < (is_incast ? 3U : 2U); });
  return step;
}

std::size_t workloads_in(Exam test, const Group& group) {
  if (test == Exam::incast) {
    return group.size() - 1;
  }
  return is_contest(test) ? 2 : 1;
}

Plan plan_of(const Bench& bench, const Step& step) { return Planner(bench, step).plan(); }

std::string forecast(const Bench& bench) {
  constexpr Nanos kForDoctor = 5s;
  analysis::Grid grid(1);
  Nanos total{};
  for (const Part part : bench.orders.parts) {
    const std::vector<Step> steps = steps_of(bench, part);
    if (!bench.has(part)) {
      continue;
    }
    Nanos time = part == Part::doctor ? kForDoctor : 0s;
    for (const Step& step : steps) {
      time += time_for(bench, step);
    }
    total += time;
    grid.add_row({std::string(name_of(part)),
                  part == Part::doctor ? "no load" : count_of(steps.size(), "run"),
                  format_duration(std::chrono::round<std::chrono::seconds>(time))});
  }
  return fmt::format(
      "Testing {} on {} will take about {}, and longer if anything needs a retest:\n{}",
      count_of(bench.nics.size(), "NIC"), count_of(bench.orders.roster.hosts.size(), "host"),
      format_duration(std::chrono::round<std::chrono::seconds>(total)), grid.text());
}

}  // namespace crosstalk::accept
