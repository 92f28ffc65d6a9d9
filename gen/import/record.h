#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/plan/job.h"
#include "gen/import/input_file.h"

// What the readers of every format make of a job's record. docs/reference/import.md describes the
// formats.

namespace crosstalk::records {

CROSSTALK_NAMED_ENUM(RecordFormat, spark, kineto, nccl, inspector, chakra)

inline constexpr std::uint32_t kMaxRecordedRanks = 1U << 20;
// A job is taken to have this many GPUs if neither its record nor the user says.
inline constexpr std::uint32_t kAssumedGpus = 8;
// This many of one rank's calls are kept to find its step.
inline constexpr std::size_t kMaxKeptCalls = 50'000;
// The limit for what a reader must remember, such as communicators, or a stage's hosts.
inline constexpr std::size_t kMaxEntries = 500'000;

// Throws if `count` of `what` are too many.
void require_few_entries(std::size_t count, std::string_view what);

struct Total {
  std::uint64_t count = 0;
  Bytes bytes = 0;

  void operator+=(const Total& other) {
    count += other.count;
    bytes += other.bytes;
  }
};

// Sizes are those that nccl-tests would print. A send counts as a `sendrecv`.
struct OperationTotals {
  std::map<Op, Total> by_op;
  Total receives;
  std::uint64_t others = 0;  // Operations that a scenario lacks, such as a gather.
};

// Counts each collective once, however many of its ranks recorded it.
class OperationCounter {
 public:
  OperationTotals& of(const std::string& communicator, std::uint64_t member);
  OperationTotals totals() const;

 private:
  std::map<std::pair<std::string, std::uint64_t>, OperationTotals> by_member_;
};

struct RecordedCall {
  // Its `compute` is the time since the previous call ended, or began if that one overlaps. A group
  // size or a stride of zero is unknown.
  ListedOperation operation;
  Nanos duration{};                   // Zero if it overlaps, or if it is unknown.
  std::optional<std::uint32_t> peer;  // The receiver of a send.
};

struct TrainingRecord {
  OperationTotals totals;
  std::optional<std::uint32_t> gpus;
  std::optional<std::uint32_t> gpus_per_host;
  std::vector<std::string> hosts;
  std::vector<RecordedCall> calls;  // One rank's.
  // Set if the calls are known to be one step. It is the compute after the last of them.
  std::optional<Nanos> final_compute;
};

// One host's part in a stage that read a shuffle.
struct StageHost {
  double received = 0;  // From other hosts.
  double written = 0;   // For this stage to read.
};

struct SparkStage {
  std::uint64_t id = 0;
  std::uint64_t tasks = 0;
  Bytes remote_bytes = 0;
  std::uint64_t remote_blocks = 0;
  Nanos start{};  // Counted from the first task of the log.
  Nanos duration{};
  std::uint32_t bursts = 1;
  std::map<std::uint32_t, StageHost> hosts;  // The keys index SparkRecord::hosts.
};

struct SparkRecord {
  std::string application;
  std::vector<std::string> hosts;
  std::uint64_t executors = 0;
  std::uint64_t stage_count = 0;
  std::uint64_t tasks = 0;
  Bytes remote_bytes = 0;
  Bytes local_bytes = 0;
  Nanos duration{};
  std::uint32_t tasks_per_host = 1;  // How many run at once, in the stage with most remote bytes.
  std::uint32_t executors_per_host = 1;
  std::vector<SparkStage> stages;  // Those with remote bytes, in the order of their start.
};

struct Record {
  std::vector<RecordFormat> formats;
  std::size_t files = 0;
  std::optional<TrainingRecord> training;
  std::optional<SparkRecord> spark;
  std::uint64_t damaged = 0;  // Lines, events or messages that were torn, cut or invalid.
  // These are whole sentences.
  std::vector<std::string> assumptions;
  std::vector<std::string> warnings;
};

// What the user says about the job, where its record does not.
struct RecordHints {
  std::optional<std::uint32_t> gpus;
  std::optional<std::uint32_t> gpus_per_host;
};

// Reads all files of one format into `record`.
class RecordReader {
 public:
  virtual ~RecordReader() = default;

  virtual void read(InputFile& file, Record& record) = 0;
  virtual void finish(const RecordHints& hints, Record& record) = 0;
};

// What a call does, in the terms of a scenario.
enum class CallKind : std::uint8_t { operation, receive, other, none };
struct CallType {
  CallKind kind = CallKind::none;
  Op op = Op::all_reduce;
};

// Takes NCCL's and PyTorch's names, such as "AllReduce" or "_all_gather_base".
CallType call_type_named(std::string_view name);
void count_call(CallType type, Bytes size, OperationTotals& totals);

}  // namespace crosstalk::records
