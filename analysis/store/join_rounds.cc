#include "analysis/store/join_rounds.h"

#include <algorithm>

#include "analysis/store/store.h"
#include "analysis/store/timestamps.h"

namespace crosstalk::analysis {
namespace {

void delay(PhaseRecord& record, Nanos offset) {
  record.began += offset;
  for (std::vector<ClockOffset>* clocks : {&record.clocks, &record.clocks_after}) {
    for (ClockOffset& clock : *clocks) {
      clock.at += offset;
    }
  }
}

}  // namespace

void join_rounds(std::span<const std::string> parts, std::uint32_t rounds, RunState early_end,
                 std::string_view reason, const std::string& path) {
  RunHeader header = StoredRun(parts.front()).header();
  header.plan.timing.rounds = rounds;
  header.state = RunState::running;
  RunWriter writer(path, header);
  Nanos end{};
  for (std::uint32_t round = 0; round < parts.size(); ++round) {
    const StoredRun part(parts[round]);
    const Nanos offset = std::max<Nanos>(
        end, unix_time_of(part.header().started_at) - unix_time_of(header.started_at));
    part.for_each_phase([&](PhaseRecord record, const SampleReader& read) {
      for (RankResult& result : record.results) {
        result.samples = read(result);
      }
      record.phase.round = round;
      record.warnings = part.header().warnings;
      delay(record, offset);
      end = record.began + header.plan.timing.phase;
      writer.add(record);
    });
  }
  const bool is_complete = parts.size() == rounds;
  writer.finish(is_complete ? RunState::complete : early_end, is_complete ? "" : reason);
}

}  // namespace crosstalk::analysis
