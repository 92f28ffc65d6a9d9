#pragma once

#include <memory>
#include <span>
#include <string>

#include "analysis/run.h"
#include "analysis/summary.h"

// run.db. docs/results.md describes its tables.

namespace crosstalk::analysis {

class Database;

class RunWriter {
 public:
  // `path` must not exist. `inventories` are by host.
  RunWriter(const std::string& path, const RunHeader& header,
            std::span<const Inventory> inventories);
  ~RunWriter();

  // Each is on disk, whole, when it returns.
  void add(const PhaseRecord& record);
  void finish(RunState state, std::string_view reason);

 private:
  std::unique_ptr<Database> database_;
  std::int64_t phases_ = 0;
};

// Everything that is shown of a run comes from here, during the run as afterwards.
Summary summarise_stored_run(const std::string& path);

}  // namespace crosstalk::analysis
