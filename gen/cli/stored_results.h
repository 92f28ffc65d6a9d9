#pragma once

#include <optional>
#include <string>

// Finds stored results for the commands that read them, and checks those commands' outputs.

namespace crosstalk::cli {

struct StoredResults {
  std::string path;

  bool is_acceptance() const;
  bool is_flow_run() const;
  // The folder, relative to a page that is written to `html`. Empty if the folder has no page.
  std::string link_from(const std::optional<std::string>& html) const;
};

// `path_given` is either a results folder, or the run.db, accept.json or flows.json inside one.
StoredResults find_stored(const std::string& path_given);

// Checks that every output can be written. Returns whether standard output is still free for the
// text or JSON report.
bool prepare_outputs(bool json, std::initializer_list<std::optional<std::string>> paths);

}  // namespace crosstalk::cli
