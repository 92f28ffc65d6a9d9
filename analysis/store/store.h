#pragma once

#include <memory>
#include <string>

#include "analysis/store/run.h"

// run.db. docs/results.md describes its tables.

namespace crosstalk::analysis {

class Database;

// After a run's path: where its header is written first.
inline constexpr std::string_view kUnfinishedSuffix = ".new";

class RunWriter {
 public:
  // `path` must not exist. It appears with its whole header, or not at all.
  RunWriter(const std::string& path, const RunHeader& header);
  ~RunWriter();

  // Each is on disk, whole, when it returns, and no reader can delay it.
  void add(const PhaseRecord& record);
  // Leaves one self-contained file. Nothing can be added afterwards.
  void finish(RunState state, std::string_view reason);

 private:
  std::string spare_path_;
  std::unique_ptr<Database> database_;
  std::int64_t phases_ = 0;
};

// Everything that is shown of a run comes from here, during the run as afterwards. It sees the run
// as it was when it was opened.
class StoredRun {
 public:
  // The record's own ranks hold no samples.
  using PhaseVisitor = std::function<void(const PhaseRecord&, const SampleReader&)>;

  explicit StoredRun(const std::string& path);
  ~StoredRun();

  const RunHeader& header() const { return header_; }
  void for_each_phase(const PhaseVisitor& visit) const;
  const std::string& path() const { return path_; }

 private:
  std::string path_;
  std::unique_ptr<Database> database_;
  RunHeader header_;
};

}  // namespace crosstalk::analysis
