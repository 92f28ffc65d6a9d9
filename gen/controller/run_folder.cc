#include "gen/controller/run_folder.h"

#include <fcntl.h>
#include <fmt/chrono.h>

#include <cctype>
#include <filesystem>

#include "core/error.h"
#include "core/file_descriptor.h"
#include "core/text.h"

namespace crosstalk::controller {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSummaryName = "summary.json";
constexpr std::string_view kBudgetName = "budget.json";

std::string default_path(std::string_view run_name) {
  std::string stem(run_name.substr(0, 64));
  for (char& letter : stem) {
    letter = std::isalnum(static_cast<unsigned char>(letter)) != 0 ? letter : '-';
  }
  return fmt::format("runs/{}-{:%Y%m%d-%H%M%S}", stem, fmt::localtime(std::time(nullptr)));
}

std::string trial_name(std::size_t number) { return fmt::format("run-{:02}", number); }

bool holds_run(const std::string& folder) {
  std::error_code error;
  return fs::exists(fs::path(folder) / kDatabaseName, error) ||
         fs::exists(fs::path(folder) / kSummaryName, error) ||
         fs::exists(fs::path(folder) / kBudgetName, error) ||
         fs::exists(fs::path(folder) / trial_name(1), error);
}

}  // namespace

RunFolder::RunFolder(std::optional<std::string> path, std::string_view run_name)
    : chosen_by_user_(path.has_value()), path_(std::move(path).value_or(default_path(run_name))) {
  if (chosen_by_user_ && holds_run(path_)) {
    fail("{} already holds a run, and a run is never overwritten; give --out another folder",
         printable(path_));
  }
}

void RunFolder::create_empty() {
  const std::string first_choice = path_;
  for (int number = 2; !chosen_by_user_ && holds_run(path_); ++number) {
    path_ = fmt::format("{}-{}", first_choice, number);
  }
  std::error_code error;
  fs::create_directories(path_, error);
  if (error) {
    fail("cannot make the folder {}: {}; give --out another", printable(path_), error.message());
  }
}

void RunFolder::create() {
  create_empty();
  write_new_file(database(), "", kReadableByAll);
}

RunFolder RunFolder::trial(std::size_t number) const {
  return {fs::path(path_) / trial_name(number), ""};
}

void RunFolder::write_budget(std::string_view json) const {
  write_new_file(fs::path(path_) / kBudgetName, json, kReadableByAll);
}

std::string RunFolder::database() const { return fs::path(path_) / kDatabaseName; }

void RunFolder::write_summary(std::string_view json) const {
  write_new_file(fs::path(path_) / kSummaryName, json, kReadableByAll);
}

void write_new_file(const std::string& path, std::string_view text, unsigned permissions) {
  const FileDescriptor file{
      ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permissions)};
  if (!file) {
    fail("cannot create {}: {}; {}", printable(path), errno_text(),
         errno == EEXIST ? "choose another name, or remove it first"
                         : "check the folder and its permissions");
  }
  while (!text.empty()) {
    const ssize_t written = ::write(file.get(), text.data(), text.size());
    if (written < 0) {
      const int cause = errno;
      ::unlink(path.c_str());
      fail("cannot write {}: {}; check the disk's free space", printable(path), errno_text(cause));
    }
    text.remove_prefix(written);
  }
}

}  // namespace crosstalk::controller
