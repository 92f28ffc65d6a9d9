#include "analysis/studies/matrix/matrix.h"

#include <gmock/gmock.h>

#include "core/util/text.h"
#include "support/timed_runs.h"

namespace crosstalk::analysis {
namespace {

class Matrices : public testing::Test, public test::TimedRuns {
 protected:
  Matrix judged(const std::vector<test::TimedFabric>& fabrics) {
    Matrix matrix;
    for (const test::TimedFabric& fabric : fabrics) {
      matrix.cells.push_back({.name = std::string(1, static_cast<char>('a' + matrix.cells.size())),
                              .summary = simulate(fabric)});
    }
    judge_matrix(matrix);
    return matrix;
  }

  static std::string unbeaten_in(const Matrix& matrix) {
    std::string names;
    for (const MatrixCell& cell : matrix.cells) {
      names += cell.is_unbeaten() ? cell.name : "";
    }
    return names;
  }
};

TEST_F(Matrices, ASettingIsUnbeatenUnlessAnotherIsBetterForAllWorkloads) {
  const Matrix matrix = judged({{.ring_together = 1.1e6, .etl_together = 60e6},
                                {.ring_together = 1.3e6, .etl_together = 12e6},
                                {.ring_together = 2e6, .etl_together = 8e6},
                                {.ring_together = 2e6, .etl_together = 12e6}});
  EXPECT_EQ(unbeaten_in(matrix), "abc");
  EXPECT_THAT(matrix.cells[3].beaten_by, testing::ElementsAre("b", "c"));
  EXPECT_THAT(join(matrix_conclusion(matrix), " "), testing::HasSubstr("“a”, etl is starved"));
}

TEST_F(Matrices, ASettingCannotWinBySlowingTheBaselineOrByALighterLoad) {
  EXPECT_EQ(unbeaten_in(judged({{}, {.ring_alone = 2.5e6, .ring_together = 2.5e6}})), "a");

  test::TimedFabric lighter{.ring_together = 1.1e6};
  std::get<ShuffleSpec>(lighter.run.plan.workloads[1].spec).burst /= 2;
  const Matrix matrix = judged({{}, lighter});
  EXPECT_EQ(unbeaten_in(matrix), "");
  EXPECT_THAT(matrix.cells[0].beaten_by, testing::IsEmpty());
}

TEST_F(Matrices, ALowerBoundBeatsNothing) {
  EXPECT_THAT(judged({{}, {.ring_together = 1.1e6, .stalls = true}}).cells[0].beaten_by,
              testing::IsEmpty());
}

TEST_F(Matrices, TwoVariedKeysGiveAHeatMapOfTheFirstWorkloadsSlowdown) {
  Matrix matrix =
      judged({{.ring_together = 1e6}, {}, {.ring_together = 3e6}, {.ring_together = 4e6}});
  for (std::size_t index = 0; MatrixCell & cell : matrix.cells) {
    cell.set = {{"etl.burst", index < 2 ? "1MiB" : "2MiB"},
                {"etl.skew", index % 2 == 0 ? "2" : "4"}};
    ++index;
  }
  const HeatMap map = matrix_heat_maps(matrix).at(0);
  EXPECT_THAT(map.rows, testing::ElementsAre("1MiB", "2MiB"));
  ASSERT_EQ(map.cells.size(), 4);
  for (const auto& cell : map.cells) {
    EXPECT_NEAR(cell.value, real(1 + 2 * cell.row + cell.column), 0.1);
  }
}

}  // namespace
}  // namespace crosstalk::analysis
