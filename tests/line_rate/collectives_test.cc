// Runs the collectives over their verbs links on a simulated network of 100 to 800 Gb/s, and prints
// each case's share of its ceiling. A case must reach 97%, unless arithmetic shows that its latency
// allows less; it must then come within 1% of that. Set CROSSTALK_WHOLE_MATRIX to run every rank
// count, rate and round trip.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <bit>
#include <cstdlib>
#include <iostream>

#include "collectives/collective.h"
#include "core/algorithms/operations.h"
#include "core/model/ceiling.h"
#include "core/model/collective_tuning.h"
#include "core/model/volumes.h"
#include "rdma/transport.h"
#include "support/plans.h"
#include "support/ranks.h"
#include "support/verbs_network.h"

namespace crosstalk {
namespace {

using test::VerbsNetwork;

constexpr Bytes kSize = 256 * kMiB;
constexpr double kTarget = 0.97;

struct LinkSpeed {
  double gigabits = 0;
  Nanos round_trip{};

  BitRate rate() const { return {gigabits * 1e9}; }
};

bool whole_matrix() { return std::getenv("CROSSTALK_WHOLE_MATRIX") != nullptr; }

std::vector<std::uint32_t> rank_counts() {
  if (whole_matrix()) {
    return {2, 4, 8, 16, 32, 64};
  }
  return {2, 8, 64};
}

std::vector<LinkSpeed> link_speeds(std::uint32_t ranks) {
  if (ranks > 8 && !whole_matrix()) {
    return {{800, 50us}};
  }
  std::vector<LinkSpeed> speeds;
  for (const double gigabits : {100, 400, 800}) {
    for (const Nanos round_trip : {4us, 10us, 50us}) {
      speeds.push_back({gigabits, round_trip});
    }
  }
  return speeds;
}

// A collective with one rank on each host. It keeps running while its links change, because setting
// up its staging buffers takes longer than simulating it.
class RunningCollective {
 public:
  RunningCollective(const CollectiveSpec& spec, std::uint32_t ranks)
      : workload_(test::workload_of("job", spec, ranks)) {
    for (std::uint32_t rank = 0; rank < ranks; ++rank) {
      const rdma::Device& device =
          devices_.emplace_back(Port{.driver = "mlx5_core", .rdma_device = "instant0"});
      const Assignment assignment = test::assignment_of(workload_, rank);
      const collectives::Schedule schedule = collectives::schedule_of(workload_, rank, 0);
      ranks_.all.push_back(collectives::make_collective(
          assignment, schedule, rdma::make_transport(device, assignment, schedule),
          std::make_shared<collectives::ThreadBarrier>(1), [this] { return network_.now(); }));
      network_.add_host(device.context(),
                        [this, rank](Time now) { return ranks_.all[rank]->poll(now); });
    }
    network_.set_links({100e9}, 4us);
    ranks_.connect(ranks_.endpoints());
    network_.run_for(1s);
    const Time now = network_.now();
    ranks_.start({now, now, now + 1h});
    network_.poll_all_hosts();
  }

  std::uint32_t channels() const { return workload_.collective()->channels; }

  // The time of an iteration that runs at the ceiling, in seconds.
  double time_at_ceiling(const LinkSpeed& speed) {
    for (Rank& rank : workload_.ranks) {
      rank.port = Port{.link_rate = speed.rate()};
      rank.port->mtu = VerbsNetwork::kMtu;
    }
    return 8 * static_cast<double>(kSize) *
           bus_factor(*workload_.collective(), workload_.rank_count()) /
           ceiling_of(workload_).value_or(BitRate{}).per_second;
  }

  // The mean over the ranks of an iteration's time, in seconds. The iteration before it has also
  // run at this speed.
  double measure(const LinkSpeed& speed) {
    network_.set_links(speed.rate(), speed.round_trip);
    std::int64_t measured = 0;
    for (const RankResult& result : ranks_.results()) {
      measured = std::max(measured, result.counters.started + 1);
    }
    double sum = 0;
    for (const auto& rank : ranks_.all) {
      while (rank->result().counters.samples <= measured) {
        if (!network_.run_for(200us)) {
          throw std::runtime_error("the collective stalled");
        }
      }
      sum += to_seconds(rank->result().samples.at(measured).duration);
    }
    return sum / workload_.rank_count();
  }

 private:
  VerbsNetwork network_;
  WorkloadPlan workload_;
  std::deque<rdma::Device> devices_;
  test::Ranks ranks_;
};

// What the arithmetic of a case starts from. Times are in seconds.
struct Case {
  std::uint32_t ranks = 0;
  std::uint32_t channels = 0;
  double at_ceiling = 0;
  double mebibyte = 0;  // The time of 1 MiB on a link.
  double hop = 0;       // From the end of a write until the receiver acts on it.
};

// Returns the spec with the channels that a run would give it on such links.
CollectiveSpec fitted_to(const LinkSpeed& speed, const CollectiveSpec& spec, std::uint32_t ranks) {
  WorkloadPlan workload = test::workload_of("job", spec, ranks);
  for (Rank& rank : workload.ranks) {
    rank.port = Port{.link_rate = speed.rate()};
  }
  return fitted_to_links(workload);
}

// `allowed_time` gives the time of an iteration that loses only what its dependencies force.
void expect_line_rate(std::string_view name, CollectiveSpec spec,
                      double (*allowed_time)(const Case&)) {
  spec.size = kSize;
  spec.channels = default_channels(spec.op);
  spec.channels_follow_rate = true;
  double lowest = 1;
  for (const std::uint32_t ranks : rank_counts()) {
    std::optional<RunningCollective> running;
    for (const LinkSpeed& speed : link_speeds(ranks)) {
      const CollectiveSpec fitted = fitted_to(speed, spec, ranks);
      RunningCollective& collective = running && running->channels() == fitted.channels
                                          ? *running
                                          : running.emplace(fitted, ranks);
      const Case each{ranks, fitted.channels, collective.time_at_ceiling(speed),
                      8 * static_cast<double>(kMiB) * (4178.0 / 4096) / speed.rate().per_second,
                      to_seconds(speed.round_trip / 2 + VerbsNetwork::kPollDelay)};
      const double share = each.at_ceiling / collective.measure(speed);
      const double bound = each.at_ceiling / allowed_time(each);
      const std::string line = fmt::format(
          "{:<10} {:2} ranks {}G {:2} us: {:5.1f}% of the ceiling (arithmetic: {:5.1f}%)", name,
          ranks, speed.gigabits, speed.round_trip / 1us, 100 * share, 100 * bound);
      std::cout << line << '\n' << std::flush;
      EXPECT_GE(share, std::min(kTarget, 0.99 * bound)) << line;
      EXPECT_LE(share, 1.001) << line;
      lowest = std::min(lowest, share);
    }
  }
  testing::Test::RecordProperty("share", std::to_string(lowest));
}

// Each channel forwards a chunk of two 1 MiB slices. A slice shares its NIC with the
// other channels', and must arrive before the same slice of the next chunk can leave. As in NCCL, a
// loop over the buffer ends with a receive, so the next loop waits for a whole chunk.
TEST(CollectiveLineRate, Ring) {
  expect_line_rate("ring", {}, [](const Case& each) {
    const double chunk = 2 * each.channels * each.mebibyte;
    const double chunks = 2.0 * (each.ranks - 1);
    const double loop = (chunks - 1) * std::max(chunk, chunk / 2 + each.hop) + chunk + each.hop;
    return each.at_ceiling * loop / (chunks * chunk);
  });
}

// An iteration ends only when the last piece has gone up the tree and come down again. At each hop
// a piece of 512 KiB shares a port with that of a sibling.
TEST(CollectiveLineRate, Tree) {
  expect_line_rate("tree", {.algorithm = "tree"}, [](const Case& each) {
    const double hops = 2 * static_cast<double>(std::bit_width(each.ranks - 1));
    return each.at_ceiling + hops * (each.hop + each.mebibyte);
  });
}

// No send waits for a receive, so an iteration loses only the latency of its last message.
TEST(CollectiveLineRate, AllToAll) {
  expect_line_rate("all-to-all", {.op = Op::alltoall},
                   [](const Case& each) { return each.at_ceiling + each.hop; });
}

}  // namespace
}  // namespace crosstalk
