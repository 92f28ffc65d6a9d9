#include "gen/commands/run_folder.h"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "analysis/report/export/summary_json.h"
#include "analysis/report/html/pages.h"
#include "analysis/verdict/summary.h"
#include "core/util/error.h"
#include "core/util/file_descriptor.h"
#include "core/util/text.h"

namespace crosstalk::controller {
namespace {

namespace fs = std::filesystem;

std::string default_path(std::string_view run_name) {
  std::string stem(run_name.substr(0, 64));
  for (char& character : stem) {
    character = std::isalnum(static_cast<unsigned char>(character)) != 0 ? character : '-';
  }
  return fmt::format("runs/{}-{:%Y%m%d-%H%M%S}", stem, fmt::localtime(std::time(nullptr)));
}

std::string trial_name(std::size_t number) { return fmt::format("run-{:02}", number); }

}  // namespace

RunFolder::RunFolder(std::optional<std::string> path, std::string_view run_name)
    : chosen_by_user_(path.has_value()), path_(std::move(path).value_or(default_path(run_name))) {
  if (chosen_by_user_ && holds_run()) {
    fail("{} already holds a run, and a run is never overwritten; give --out another folder",
         printable(path_));
  }
}

RunFolder RunFolder::to_resume(const std::string& path, const Resumable& kind) {
  RunFolder folder;
  folder.path_ = path;
  folder.resumed_ = true;
  if (std::error_code error; !fs::exists(folder.file(kind.settings_name), error)) {
    fail("--resume: {} holds no {}; name the folder that was printed when it stopped",
         printable(path), kind.title);
  }
  return folder;
}

bool RunFolder::holds_run() const {
  const std::string first_trial = trial_name(1);
  const std::string unfinished_database =
      fmt::format("{}{}", kDatabaseName, analysis::kUnfinishedSuffix);
  return std::ranges::any_of(
      std::array{kDatabaseName, kSummaryName, kFlowsName, kBudgetName,
                 kResumableAcceptance.settings_name, kResumableMatrix.settings_name, kPageName,
                 std::string_view(first_trial), std::string_view(unfinished_database)},
      [&](std::string_view name) {
        std::error_code error;
        return fs::exists(file(name), error);
      });
}

void RunFolder::create_empty() {
  const std::string first_choice = path_;
  for (int number = 2; !chosen_by_user_ && holds_run(); ++number) {
    path_ = fmt::format("{}-{}", first_choice, number);
  }
  std::error_code error;
  fs::create_directories(path_, error);
  if (error) {
    fail("cannot make the folder {}: {}; give --out another folder", printable(path_),
         error.message());
  }
}

void RunFolder::create() {
  create_empty();
  // If two controllers chose the same folder, only the first can create this file.
  write_new_file(database() + std::string(analysis::kUnfinishedSuffix), "", kReadableByAll);
}

void RunFolder::create_resumable(const Resumable& kind, const std::string& settings) {
  if (!resumed_) {
    create_empty();
    write_new_file(file(kind.settings_name), settings, kReadableByAll);
    return;
  }
  const std::string stored_settings = read_text_file(file(kind.settings_name), "settings");
  const auto stored_lines = split(stored_settings, '\n');
  const auto current_lines = split(settings, '\n');
  if (const auto [old_line, new_line] = std::ranges::mismatch(stored_lines, current_lines);
      old_line != stored_lines.end() && new_line != current_lines.end()) {
    fail(
        "--resume: {} began with {}, and now it is {}; give the same flags and files as when it "
        "began",
        printable(path_), quote(*old_line), quote(*new_line));
  }
}

RunFolder RunFolder::trial(std::size_t number) const { return {file(trial_name(number)), ""}; }

RunFolder RunFolder::part(std::string_view name) const {
  RunFolder folder;
  folder.path_ = file(name);
  folder.is_part_ = true;
  return folder;
}

std::string RunFolder::file(std::string_view name) const { return fs::path(path_) / name; }

analysis::Summary RunFolder::write_results() const {
  const analysis::StoredRun run(database());
  analysis::Summary summary = analysis::summarize(run);
  write_results(run, summary);
  return summary;
}

void RunFolder::write_results(const analysis::StoredRun& run,
                              const analysis::Summary& summary) const {
  write(kSummaryName, analysis::summary_to_json(summary));
  write(kPageName, analysis::page_of(run, summary));
}

void RunFolder::write(std::string_view name, std::string_view text) const {
  if (resumed_ || is_part_) {
    std::error_code error;
    fs::remove(file(name), error);
  }
  write_new_file(file(name), text, kReadableByAll);
}

std::string read_results_file(const std::string& path) {
  const std::ifstream file(path);
  if (!file) {
    fail("cannot read {}: {}; check its name and permissions", printable(path), errno_text());
  }
  std::ostringstream text;
  text << file.rdbuf();
  return std::move(text).str();
}

void write_new_file(const std::string& path, const std::function<void(std::ostream&)>& write) {
  write_new_file(path, "", kReadableByAll);
  try {
    std::ofstream out(path, std::ios::binary);
    write(out);
    out.close();
    if (!out) {
      fail("cannot write {}: {}; check the disk's free space", printable(path), errno_text());
    }
  } catch (const std::exception&) {
    ::unlink(path.c_str());
    throw;
  }
}

void write_new_file(const std::string& path, std::string_view text, unsigned permissions) {
  FileDescriptor file{::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permissions)};
  if (!file) {
    fail("cannot create {}: {}; {}", printable(path), errno_text(),
         errno == EEXIST ? "choose another name, or remove it first"
                         : "check the folder and its permissions");
  }
  ssize_t written = 0;
  while (!text.empty() && (written = ::write(file.get(), text.data(), text.size())) >= 0) {
    text.remove_prefix(written);
  }
  // A network file system may report a full disk or quota only when the file is closed.
  if (written < 0 || ::close(file.release()) != 0) {
    const int cause = errno;
    ::unlink(path.c_str());
    fail("cannot write {}: {}; check the disk's free space", printable(path), errno_text(cause));
  }
}

}  // namespace crosstalk::controller
