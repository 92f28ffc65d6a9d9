#pragma once

#include <functional>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>

#include "analysis/store/store.h"
#include "analysis/verdict/summary.h"

namespace crosstalk::controller {

inline constexpr std::string_view kDatabaseName = "run.db";
inline constexpr std::string_view kAcceptanceName = "accept.json";
inline constexpr std::string_view kBudgetName = "budget.json";
inline constexpr std::string_view kPageName = "report.html";
inline constexpr unsigned kReadableByAll = 0666;

// Where a run's files go. It never holds another run's.
class RunFolder {
 public:
  // Without `path`, a new folder under runs/. Throws if `path` holds a run. Creates nothing.
  RunFolder(std::optional<std::string> path, std::string_view run_name);
  // That of an acceptance test which has begun. Throws if it is none.
  static RunFolder to_resume(const std::string& path);

  // Makes the folder and claims it with an empty database.
  void create();
  // For a budget, which keeps a run in it for each trial.
  void create_empty();
  // Notes what the test is to do; or, if it is resumed, throws unless that is the same.
  void create_for_acceptance(const std::string& settings);
  RunFolder trial(std::size_t number) const;
  // It may hold a run already.
  RunFolder part(std::string_view name) const;

  bool holds_run() const;
  const std::string& path() const { return path_; }
  std::string file(std::string_view name) const;
  std::string database() const { return file(kDatabaseName); }

  // Derives summary.json and the page from the database.
  analysis::Summary write_results() const;
  void write_results(const analysis::StoredRun& run, const analysis::Summary& summary) const;
  // For what derives from the runs within it. It replaces what a resumed test wrote before.
  void write(std::string_view name, std::string_view text) const;

 private:
  RunFolder() = default;

  bool chosen_by_user_ = true;
  bool resumed_ = false;
  std::string path_;
};

// Each writes a file that must not exist yet, and leaves none if it fails.
void write_new_file(const std::string& path, std::string_view text, unsigned permissions);
void write_new_file(const std::string& path, const std::function<void(std::ostream&)>& write);

}  // namespace crosstalk::controller
