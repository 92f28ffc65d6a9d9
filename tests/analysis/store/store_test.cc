// Tests that a run can be read while it is being written, and that text from users is escaped.

#include "analysis/store/store.h"

#include <gmock/gmock.h>

#include <filesystem>

#include "analysis/report/export/markup.h"
#include "analysis/verdict/summary.h"
#include "core/util/text.h"
#include "support/plans.h"

namespace crosstalk::analysis::store_test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;

class LiveRun : public testing::Test {
 protected:
  LiveRun() {
    fs::create_directories(folder);
    plan.timing.rounds = 3;
    writer = std::make_unique<RunWriter>(path, RunHeader{.plan = plan});
  }
  ~LiveRun() override { fs::remove_all(folder); }

  void add_phase() {
    SampleLog log(1);
    log.record({.duration = 1ms});
    PhaseRecord record{.phase = {rounds++, {0}}, .results = {log.result(), log.result()}};
    record.results[1].rank = 1;
    writer->add(record);
  }

  std::vector<std::string> files() const {
    std::vector<std::string> names;
    for (const auto& entry : fs::directory_iterator(folder)) {
      names.push_back(entry.path().filename());
    }
    return names;
  }

  // Summarises a copy of run.db alone, without its write-ahead log.
  Summary summary_of_copy() const {
    const fs::path copy = folder / "copy.db";
    fs::copy_file(path, copy);
    return analysis::summarize(StoredRun(copy));
  }

  const fs::path folder = testing::TempDir() + "crosstalk-live-" + std::to_string(::getpid());
  const std::string path = folder / "run.db";
  Plan plan = test::plan_of({test::workload_of("ring", CollectiveSpec{.size = 1024}, 2)});
  std::unique_ptr<RunWriter> writer;
  std::uint32_t rounds = 0;
};

TEST_F(LiveRun, AnOpenReaderDoesNotDelayTheWriterAndKeepsItsSnapshot) {
  add_phase();
  const StoredRun reader(path);
  const Time before = Clock::now();
  add_phase();
  add_phase();
  EXPECT_EQ(analysis::summarize(StoredRun(path)).phases_finished, 3U);
  writer->finish(RunState::complete, "");
  EXPECT_LT(Clock::now() - before, 9s) << "a blocked write waits for 10 s";

  EXPECT_EQ(analysis::summarize(reader).phases_finished, 1U);
  EXPECT_THAT(files(), ElementsAre("run.db"));
  const Summary finished = summary_of_copy();
  EXPECT_TRUE(finished.complete());
  EXPECT_EQ(finished.phases_finished, 3U);
}

TEST_F(LiveRun, EachFinishedPhaseIsInTheFileItself) {
  add_phase();
  add_phase();
  EXPECT_EQ(summary_of_copy().phases_finished, 2U);
}

TEST(UserText, BecomesValidXmlAndLosesNoValidCharacter) {
  EXPECT_EQ(escaped("a\uFFFF\uFFFEb"), "a\uFFFD\uFFFDb");
  EXPECT_EQ(escaped("caf\xe9<\xff é😀\xf0\x9f"), "caf\uFFFD&#60;\uFFFD é😀\uFFFD");
  EXPECT_EQ(escaped("\xed\xa0\x80"), "\uFFFD\uFFFD\uFFFD") << "a surrogate";
}

TEST(UserText, IsCutBetweenCharacters) {
  const std::string start(79, 'a');
  EXPECT_EQ(quote(start + "é"), '"' + start + "...\"");
}

}  // namespace
}  // namespace crosstalk::analysis::store_test
