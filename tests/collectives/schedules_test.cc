// Tests every operation of every algorithm in the table. It runs all ranks' schedules symbolically,
// with the set of contributing ranks in place of each sum, and compares the result with the
// operation's definition.

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <bitset>
#include <deque>
#include <map>

#include "core/algorithms/double_tree.h"
#include "core/algorithms/iteration.h"
#include "core/algorithms/operations.h"
#include "core/model/collective_traffic.h"
#include "support/collective_kinds.h"
#include "support/draws.h"
#include "support/plans.h"

namespace crosstalk::collectives {
namespace {

using Contributors = std::bitset<64>;
using test::any_between;

struct Piece {
  Bytes offset = 0;
  Bytes size = 0;
  Contributors contributors;

  bool operator==(const Piece&) const = default;
};

// Sorts the pieces, and merges adjacent ones that have the same contributors.
std::vector<Piece> merged(std::vector<Piece> pieces) {
  std::erase_if(pieces, [](const Piece& piece) { return piece.size == 0; });
  std::ranges::sort(pieces, {}, &Piece::offset);
  std::vector<Piece> whole;
  for (const Piece& piece : pieces) {
    if (!whole.empty() && whole.back().offset + whole.back().size == piece.offset &&
        whole.back().contributors == piece.contributors) {
      whole.back().size += piece.size;
    } else {
      whole.push_back(piece);
    }
  }
  return whole;
}

class SymbolicRun {
 public:
  explicit SymbolicRun(const WorkloadPlan& workload)
      : results(workload.ranks.size()), sent(workload.ranks.size()) {
    for (std::uint32_t rank = 0; rank < workload.rank_count(); ++rank) {
      Assignment assignment = test::assignment_of(workload, rank);
      for (; assignment.thread < workload.threads; ++assignment.thread) {
        add(rank, schedules_.emplace_back(
                      schedule_of(assignment.workload, assignment.rank, assignment.thread)));
      }
    }
    for (bool moved = true; moved;) {
      moved = false;
      for (ProgramCursor& cursor : cursors_) {
        moved |= advance(cursor);
      }
    }
  }

  // Whether every program ran to its end and every message was received.
  bool finished() const {
    return std::ranges::all_of(cursors_,
                               [](const ProgramCursor& each) { return each.remaining.empty(); }) &&
           std::ranges::all_of(links_, [](const auto& link) { return link.second.empty(); });
  }

  // Both are indexed by rank.
  std::vector<std::vector<Piece>> results;
  std::vector<Bytes> sent;

 private:
  using Link = std::deque<Piece>;
  struct Ends {
    std::vector<Link*> inbound;
    std::vector<Link*> outbound;
  };
  struct ProgramCursor {
    std::uint32_t rank;
    const Ends* ends;
    std::span<const Step> remaining;
  };

  void add(std::uint32_t rank, const Schedule& schedule) {
    Ends& ends = ends_.emplace_back();
    for (const StreamKey& key : schedule.inbound) {
      ends.inbound.push_back(&links_[{key.peer, rank, key.index}]);
    }
    for (const StreamKey& key : schedule.outbound) {
      ends.outbound.push_back(&links_[{rank, key.peer, key.index}]);
    }
    for (const Program& program : schedule.programs) {
      cursors_.push_back({rank, &ends, program});
    }
  }

  static bool is_ready(const Step& step, const Ends& ends) {
    return std::ranges::none_of(step.from,
                                [&](auto link) { return ends.inbound[link]->empty(); }) &&
           std::ranges::all_of(step.to,
                               [&](auto link) { return ends.outbound[link]->size() < kSlots; });
  }

  bool advance(ProgramCursor& cursor) {
    const std::size_t before = cursor.remaining.size();
    while (!cursor.remaining.empty() && is_ready(cursor.remaining.front(), *cursor.ends)) {
      take(cursor.remaining.front(), cursor.rank, *cursor.ends);
      cursor.remaining = cursor.remaining.subspan(1);
    }
    return cursor.remaining.size() != before;
  }

  void take(const Step& step, std::uint32_t rank, const Ends& ends) {
    Piece outcome{step.offset, step.data_size()};
    outcome.contributors[rank] = step.adds_input || step.originates;
    bool valid = step.size <= kSliceBytes;
    for (const auto link : step.from) {
      const Piece arrival = ends.inbound[link]->front();
      ends.inbound[link]->pop_front();
      valid &= arrival.offset == step.offset && arrival.size == step.data_size() &&
               (arrival.contributors & outcome.contributors).none();
      outcome.contributors |= arrival.contributors;
    }
    if (!valid) {
      RC_FAIL("a message is too large, out of place, or counted twice");
    }
    if (step.is_result) {
      results[rank].push_back(outcome);
    }
    for (const auto link : step.to) {
      ends.outbound[link]->push_back(outcome);
      sent[rank] += step.size;
    }
  }

  std::deque<Schedule> schedules_;
  std::map<std::array<std::uint32_t, 3>, Link> links_;
  std::deque<Ends> ends_;
  std::vector<ProgramCursor> cursors_;
};

// Returns what a rank must receive. Where ranks send different data, their buffers are treated as
// consecutive ranges of offsets.
std::vector<Piece> expected_pieces(const CollectiveSpec& spec, std::uint32_t ranks,
                                   std::uint32_t rank) {
  const Contributors everyone = ~Contributors{} >> (Contributors{}.size() - ranks);
  const auto only = [](std::uint32_t contributor) { return Contributors{}.set(contributor); };
  const Bytes part = spec.size / ranks;
  const std::uint32_t previous = (rank + ranks - 1) % ranks;
  switch (spec.op) {
    case Op::all_reduce:
      return {{0, spec.size, everyone}};
    case Op::reduce_scatter:
      return {{rank * part, part, everyone}};
    case Op::broadcast:
      return {{0, rank == spec.root ? 0 : spec.size, only(spec.root)}};
    case Op::sendrecv:
      return {{previous * spec.size, spec.size, only(previous)}};
    case Op::all_gather:
    case Op::alltoall:
      break;
  }
  std::vector<Piece> pieces;
  for (std::uint32_t peer = 0; peer < ranks; ++peer) {
    const Bytes offset = spec.op == Op::all_gather ? peer * part : peer * spec.size + rank * part;
    pieces.push_back({offset, peer == rank ? 0 : part, only(peer)});
  }
  return pieces;
}

class EverySchedule : public testing::TestWithParam<CollectiveSpec> {};

INSTANTIATE_TEST_SUITE_P(, EverySchedule, testing::ValuesIn(test::all_collectives_and_protocols()),
                         [](const auto& each) { return test::label_of(each.param); });

TEST_P(EverySchedule, MatchesTheOperationsDefinitionOn2To64Ranks) {
  EXPECT_TRUE(rc::check([] {
    const std::uint32_t ranks = any_between(2, 64);
    CollectiveSpec spec = GetParam();
    spec.channels = any_between(1, 3) * algorithm_of(spec).channel_groups;
    spec.root = any_between(0, ranks - 1);
    const Bytes unit = size_unit(spec, ranks);
    spec.size = any_between(0, 1U << any_between(1, spec.protocol == Protocol::simple ? 28 : 23)) /
                unit * unit;
    WorkloadPlan workload = test::workload_of("job", spec, ranks);
    workload.threads = any_between(1, 2);

    const SymbolicRun run(workload);
    RC_ASSERT(run.finished());
    bool correct = true;
    for (std::uint32_t rank = 0; rank < ranks; ++rank) {
      correct &= merged(run.results[rank]) == merged(expected_pieces(spec, ranks, rank));
    }
    RC_ASSERT(correct);
  }));
}

TEST_P(EverySchedule, SendsWhatItsCeilingAssumes) {
  for (const std::uint32_t ranks : {2, 3, 8, 13}) {
    CollectiveSpec spec = GetParam();
    spec.size = ranks * kMiB;
    spec.root = 1;
    const WorkloadPlan workload = test::workload_of("job", spec, ranks);
    const SymbolicRun run(workload);
    for (std::uint32_t rank = 0; rank < ranks; ++rank) {
      EXPECT_NEAR(static_cast<double>(run.sent[rank]) / static_cast<double>(spec.size),
                  CollectiveTraffic(workload).port_factors()[rank].sent,
                  spec.protocol == Protocol::ll128 ? 0.015 : 1e-9);  // LL128 pads each message.
    }
  }
}

using BytesByLink = std::map<StreamKey, double>;

BytesByLink bytes_in_schedule(const Schedule& schedule) {
  BytesByLink bytes;
  for (const Program& program : schedule.programs) {
    for (const Step& step : program) {
      for (const auto link : step.to) {
        bytes[schedule.outbound[link]] += static_cast<double>(step.data_size());
      }
    }
  }
  // Links that carry only control flags are not transfers.
  std::erase_if(bytes, [](const auto& link) { return link.second == 0; });
  return bytes;
}

// The spec's size must divide evenly among its channels.
BytesByLink bytes_in_transfers(const WorkloadPlan& workload, std::uint32_t rank) {
  const CollectiveSpec& spec = *workload.collective();
  const Exchange exchange = iteration_of(workload).exchanges.at(0);
  BytesByLink bytes;
  for (const Transfer& transfer : exchange.algorithm->transfers(exchange.shape, rank)) {
    for (std::uint32_t channel = 0; channel < spec.channels; ++channel) {
      if (transfer.channel_group == channel % exchange.channel_groups()) {
        bytes[{transfer.to, channel}] +=
            transfer.factor * static_cast<double>(spec.size) / spec.channels;
      }
    }
  }
  return bytes;
}

TEST_P(EverySchedule, AgreesWithItsTransfersOnEveryLink) {
  for (const std::uint32_t ranks : {2, 3, 4, 7, 8, 13}) {
    CollectiveSpec spec = GetParam();
    spec.channels = 2 * algorithm_of(spec).channel_groups;
    spec.size = kMiB * ranks * spec.channels;
    spec.root = 1;
    const WorkloadPlan workload = test::workload_of("job", spec, ranks);
    for (std::uint32_t rank = 0; rank < ranks; ++rank) {
      SCOPED_TRACE(fmt::format("rank {} of {}", rank, ranks));
      const BytesByLink scheduled = bytes_in_schedule(schedule_of(workload, rank, 0));
      BytesByLink declared = bytes_in_transfers(workload, rank);
      EXPECT_EQ(declared.size(), scheduled.size());
      for (const auto& [link, bytes] : scheduled) {
        EXPECT_NEAR(declared[link], bytes, 0.5) << "to " << link.peer << ", channel " << link.index;
      }
    }
  }
}

TEST(Protocols, AMessageHasNcclsSizeOnTheWire) {
  const auto sent_by_first_of_two = [](Protocol protocol, Bytes size) {
    const CollectiveSpec spec{.size = size, .channels = 1, .protocol = protocol};
    return SymbolicRun(test::workload_of("job", spec, 2)).sent[0];
  };
  EXPECT_EQ(sent_by_first_of_two(Protocol::simple, 3840), 3840U);
  EXPECT_EQ(sent_by_first_of_two(Protocol::ll, 3840), 7680U);
  EXPECT_EQ(sent_by_first_of_two(Protocol::ll128, 3840), 4096U);
  EXPECT_EQ(sent_by_first_of_two(Protocol::ll128, 115'200'000), 122'880'000U);
}

TEST(UnevenAllToAll, TheFirstRankGetsItsSkewFromEverySender) {
  const SymbolicRun run(
      test::workload_of("job", CollectiveSpec{.size = 8 * kMiB, .op = Op::alltoall, .skew = 5}, 4));
  ASSERT_TRUE(run.finished());
  EXPECT_EQ(run.sent, (std::vector{3 * kMiB, 7 * kMiB, 7 * kMiB, 7 * kMiB}));
}

TEST(UnevenAllToAll, AMatrixGivesEachPairItsBytes) {
  const CollectiveSpec spec{.size = 3 * kMiB,
                            .op = Op::alltoall,
                            .matrix = {{64, 4, 2 * kMiB}, {0, 0, 0}, {300'000, 12, 0}}};
  const WorkloadPlan workload = test::workload_of("job", spec, 3);
  const SymbolicRun run(workload);
  ASSERT_TRUE(run.finished());
  EXPECT_EQ(run.sent, (std::vector<Bytes>{2 * kMiB + 4, 0, 300'012}));
  EXPECT_NEAR(CollectiveTraffic(workload).port_factors()[2].received, 2.0 / 3, 1e-9);
}

TEST(BusFactor, MatchesNcclTests) {
  const std::map<Op, double> on_eight_ranks{{Op::all_reduce, 1.75},      {Op::all_gather, 0.875},
                                            {Op::reduce_scatter, 0.875}, {Op::alltoall, 0.875},
                                            {Op::broadcast, 1},          {Op::sendrecv, 1}};
  for (const CollectiveSpec& spec : test::all_collectives()) {
    EXPECT_DOUBLE_EQ(bus_factor(spec, 8), on_eight_ranks.at(spec.op)) << test::label_of(spec);
  }
}

TEST(DoubleTree, NoRankForwardsInBothTreesOfAnEvenCount) {
  for (std::uint32_t ranks = 2; ranks <= 64; ranks += 2) {
    for (std::uint32_t rank = 0; rank < ranks; ++rank) {
      EXPECT_LE(double_tree_node(ranks, rank, 0).children.size() +
                    double_tree_node(ranks, rank, 1).children.size(),
                2U);
    }
  }
}

}  // namespace
}  // namespace crosstalk::collectives
