#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace crosstalk::controller {

inline constexpr std::string_view kDatabaseName = "run.db";
inline constexpr unsigned kReadableByAll = 0666;

// Where a run's files go. It never holds another run's.
class RunFolder {
 public:
  // Without `path`, a new folder under runs/. Throws if `path` holds a run. Creates nothing.
  RunFolder(std::optional<std::string> path, std::string_view run_name);

  // Makes the folder and claims it with an empty database.
  void create();
  // For a budget, which keeps a run in it for each trial.
  void create_empty();
  RunFolder trial(std::size_t number) const;
  void write_budget(std::string_view json) const;

  const std::string& path() const { return path_; }
  std::string database() const;
  void write_summary(std::string_view json) const;

 private:
  bool chosen_by_user_;
  std::string path_;
};

// Writes a file that must not exist yet.
void write_new_file(const std::string& path, std::string_view text, unsigned permissions);

}  // namespace crosstalk::controller
