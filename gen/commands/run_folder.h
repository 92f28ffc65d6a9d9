#pragma once

#include <functional>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>

#include "analysis/store/store.h"
#include "analysis/verdict/summary.h"

// The output folder of a run, a budget, a matrix or an acceptance test, and the names of the files
// in it. Results are never overwritten, except by a command that is being resumed.

namespace crosstalk::controller {

inline constexpr std::string_view kDatabaseName = "run.db";
inline constexpr std::string_view kSummaryName = "summary.json";
inline constexpr std::string_view kAcceptanceName = "accept.json";
inline constexpr std::string_view kFlowsName = "flows.json";
inline constexpr std::string_view kBudgetName = "budget.json";
inline constexpr std::string_view kMatrixName = "matrix.json";
inline constexpr std::string_view kPageName = "report.html";
inline constexpr unsigned kReadableByAll = 0666;  // The umask still applies.

// A command that can continue in a folder where it was stopped.
struct Resumable {
  std::string_view title;
  std::string_view settings_name;  // The file that holds what must not change.
};
inline constexpr Resumable kResumableAcceptance{"acceptance test", "accept.settings"};
inline constexpr Resumable kResumableMatrix{"matrix", "matrix.settings"};

class RunFolder {
 public:
  // Without `path`, it chooses a new folder under runs/. It throws if `path` already holds a run.
  // Nothing is created until one of the create functions is called.
  RunFolder(std::optional<std::string> path, std::string_view run_name);
  // Opens the folder of an unfinished command. Throws if `path` holds none of that kind.
  static RunFolder to_resume(const std::string& path, const Resumable& kind);

  // Makes the folder and claims it with an empty database.
  void create();
  // Makes only the folder. A budget uses this, and stores each trial in a subfolder.
  void create_empty();
  // Makes the folder and stores the command's settings. When resuming, it instead throws if they
  // differ from the stored ones.
  void create_resumable(const Resumable& kind, const std::string& settings);
  // The subfolder for one of a budget's trials. Throws if it already holds a run.
  RunFolder trial(std::size_t number) const;
  // The subfolder for one of the runs of an acceptance test or a matrix. When resuming, it may
  // already hold that run.
  RunFolder part(std::string_view name) const;

  bool holds_run() const;
  const std::string& path() const { return path_; }
  std::string file(std::string_view name) const;
  std::string database() const { return file(kDatabaseName); }

  // Writes summary.json and report.html from the database.
  analysis::Summary write_results() const;
  void write_results(const analysis::StoredRun& run, const analysis::Summary& summary) const;
  // Writes a file in the folder. Only a resumed test, or a run within a test, may replace an
  // existing one.
  void write(std::string_view name, std::string_view text) const;

 private:
  RunFolder() = default;

  bool chosen_by_user_ = true;
  bool resumed_ = false;
  bool is_part_ = false;
  std::string path_;
};

// Reads accept.json or flows.json, which may be larger than any input file.
std::string read_results_file(const std::string& path);

// Both write a file that must not exist yet. If writing fails, they remove the file and throw.
void write_new_file(const std::string& path, std::string_view text, unsigned permissions);
void write_new_file(const std::string& path, const std::function<void(std::ostream&)>& write);

}  // namespace crosstalk::controller
