#pragma once

#include "core/plan/specs.h"
#include "gen/import/record.h"

// Turns a record into the workloads that replay it. Each function adds what it had to assume to the
// record's notes, and throws if the record has no traffic that crosses a network.

namespace crosstalk::records {

// Returns a job with a short list of operations.
Job replay_job(const TrainingRecord& training, const RecordHints& hints, Record& notes);

struct SparkReplay {
  std::vector<std::string> hosts;  // The recorded hosts that the stages' weights belong to.
  std::vector<Stage> stages;
  std::vector<std::uint64_t> stage_ids;
  Nanos period{};
};

// The stages have weights for no more than `max_hosts`.
SparkReplay replay_spark(const SparkRecord& spark, std::size_t max_hosts, Record& notes);

}  // namespace crosstalk::records
