#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "analysis/store/run.h"

// Writes and reads run.db, the SQLite file that holds everything that a run measured. The
// controller writes it through a RunWriter, and every report reads it through a StoredRun.
// docs/reference/results.md describes its tables.

namespace crosstalk::analysis {

class Database;

// A new run.db is written under its name plus this suffix, and is then renamed.
inline constexpr std::string_view kUnfinishedSuffix = ".new";

class RunWriter {
 public:
  // `path` must not exist. The file appears atomically, with its complete header.
  RunWriter(const std::string& path, const RunHeader& header);
  ~RunWriter();

  // The whole phase is on disk when this returns. Readers cannot delay it.
  void add(const PhaseRecord& record);
  // Leaves one self-contained file. Nothing can be added afterwards.
  void finish(RunState state, std::string_view reason);

 private:
  std::string temporary_path_;
  std::unique_ptr<Database> database_;
  std::int64_t phase_count_ = 0;
};

// A snapshot of a run, taken when the file is opened. All output is produced from one, both during
// the run and afterwards.
class StoredRun {
 public:
  // The record's results hold no samples. The visitor gets them from the SampleReader.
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
