#include "gen/cli/stored_results.h"

#include <filesystem>

#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/cli/common.h"

namespace crosstalk::cli {

namespace fs = std::filesystem;

bool StoredResults::is_acceptance() const {
  return fs::path(path).filename() == controller::kAcceptanceName;
}
bool StoredResults::is_flow_run() const {
  return fs::path(path).filename() == controller::kFlowsName;
}

std::string StoredResults::link_from(const std::optional<std::string>& html) const {
  const fs::path folder = fs::absolute(path).parent_path();
  std::error_code error;
  return fs::exists(folder / controller::kPageName, error)
             ? fs::relative(folder, fs::absolute(html.value_or("-")).parent_path(), error).string()
             : "";
}

StoredResults find_stored(const std::string& path_given) {
  std::error_code error;
  const fs::path path(path_given);
  if (fs::is_regular_file(path, error)) {
    return {path_given};
  }
  for (const std::string_view name :
       {controller::kDatabaseName, controller::kAcceptanceName, controller::kFlowsName}) {
    if (fs::is_regular_file(path / name, error)) {
      return {path / name};
    }
  }
  for (const auto& [name, title] :
       {std::pair{controller::kBudgetName, "budget"}, {controller::kMatrixName, "matrix"}}) {
    if (fs::exists(path / name, error)) {
      fail("{} holds a {}; open its report.html, or name one of the runs within it",
           printable(path_given), title);
    }
  }
  fail("there is no {}; name a folder that `crosstalk run` or `crosstalk accept` wrote",
       printable((path / controller::kDatabaseName).string()));
}

bool prepare_outputs(bool json, std::initializer_list<std::optional<std::string>> paths) {
  const auto on_standard_output = std::ranges::count(paths, "-");
  if (on_standard_output + (json ? 1 : 0) > 1) {
    fail("only one result can go to standard output; name a file for the others");
  }
  std::ranges::for_each(paths, require_new_file);
  return on_standard_output == 0;
}

}  // namespace crosstalk::cli
