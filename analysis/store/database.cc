#include "analysis/store/database.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "core/util/error.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

constexpr int kBusyMilliseconds = 10'000;
constexpr const char* kLogSuffix = "-wal";
constexpr const char* kLogIndexSuffix = "-shm";
constexpr const char* kEndLog = "PRAGMA journal_mode = DELETE";
// A transaction takes its snapshot when it first reads.
constexpr const char* kBeginSnapshot = "BEGIN; PRAGMA schema_version";

// Tells SQLite that nobody writes the file, so that it needs no lock and no log.
std::string immutable_uri(const std::string& path) {
  std::string uri = "file:";
  for (const char letter : path) {
    uri += fmt::format("%{:02x}", static_cast<unsigned char>(letter));
  }
  return uri + "?immutable=1";
}

// For a statement that must not wait for readers.
int execute_at_once(sqlite3* connection, const char* sql) {
  sqlite3_busy_timeout(connection, 0);
  const int status = sqlite3_exec(connection, sql, nullptr, nullptr, nullptr);
  sqlite3_busy_timeout(connection, kBusyMilliseconds);
  return status;
}

// Page by page, into a file that needs no log.
void copy_database(const Database& source, const std::string& path) {
  const Database copy(path, Database::Mode::create);
  sqlite3_backup* backup = sqlite3_backup_init(copy.handle(), "main", source.handle(), "main");
  copy.check(backup != nullptr ? SQLITE_OK : sqlite3_errcode(copy.handle()));
  const int copied = sqlite3_backup_step(backup, -1);
  copy.check(sqlite3_backup_finish(backup));
  copy.check(copied);
  // The copied header says that there is a log, which the connection learns by reading it.
  copy.execute("PRAGMA schema_version");
  copy.execute(kEndLog);
}

}  // namespace

Database::Database(std::string path, Mode mode) : path_(std::move(path)), mode_(mode) {
  if (mode == Mode::create) {
    check(open(path_, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE));
  } else {
    open_snapshot();
    require_whole_pages();
  }
}

int Database::open(const std::string& name, int flags) {
  connection_.reset();
  sqlite3* connection = nullptr;
  const int status = sqlite3_open_v2(name.c_str(), &connection, flags, nullptr);
  connection_.reset(connection);
  sqlite3_busy_timeout(connection, kBusyMilliseconds);
  return status;
}

void Database::open_snapshot() {
  // A reader asks to write too, where it may: that lets it recover what a killed writer left.
  check(open(path_, SQLITE_OPEN_READWRITE));
  const int status = sqlite3_exec(handle(), kBeginSnapshot, nullptr, nullptr, nullptr);
  // A file that was left in log mode wants an index beside it, which a full or read-only folder
  // cannot take. Without a log or a journal there is nothing to index.
  const bool cannot_write = status == SQLITE_CANTOPEN || status == SQLITE_READONLY ||
                            status == SQLITE_IOERR || status == SQLITE_FULL;
  if (!cannot_write) {
    check(status);
  } else if (log_is_empty()) {
    check(open(immutable_uri(path_), SQLITE_OPEN_READONLY | SQLITE_OPEN_URI));
    execute(kBeginSnapshot);
  } else {
    fail(
        "{}: its last writes cannot be recovered here ({}); copy the whole folder to a writable "
        "place, and read it there",
        printable(path_), sqlite3_errmsg(handle()));
  }
}

bool Database::log_is_empty() const {
  return std::ranges::all_of(std::array{kLogSuffix, "-journal"}, [&](const char* suffix) {
    std::error_code missing;
    return std::filesystem::file_size(path_ + suffix, missing) == 0 || static_cast<bool>(missing);
  });
}

// SQLite notices a missing page, but pads a short one with zeros.
void Database::require_whole_pages() const {
  Statement page_size(*this, "PRAGMA page_size");
  page_size.step();
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path_, error);
  if (!error && size % static_cast<std::uintmax_t>(page_size.integer(0)) != 0 && log_is_empty()) {
    check(SQLITE_CORRUPT);
  }
}

void Database::begin_log() const { execute("PRAGMA journal_mode = WAL"); }

void Database::flush_log() const { execute_at_once(handle(), "PRAGMA wal_checkpoint(TRUNCATE)"); }

void Database::end_log(const std::string& spare_path) {
  const int status = execute_at_once(handle(), kEndLog);
  if (status != SQLITE_BUSY) {
    check(status);
    connection_.reset();
    return;
  }
  // The reader keeps the file that it opened. The copy has the same pages, so it stays right if
  // this process dies before the log is removed.
  try {
    copy_database(*this, spare_path);
    std::filesystem::rename(spare_path, path_);
  } catch (const std::exception&) {
    std::error_code ignored;
    std::filesystem::remove(spare_path, ignored);
    throw;
  }
  std::filesystem::remove(path_ + kLogSuffix);
  std::filesystem::remove(path_ + kLogIndexSuffix);
  connection_.reset();
}

void Database::execute(const char* sql) const {
  check(sqlite3_exec(handle(), sql, nullptr, nullptr, nullptr));
}

void Database::check(int status) const {
  if (status == SQLITE_CORRUPT) {
    fail("{} is damaged, or was copied only in part; use another copy", printable(path_));
  }
  if (status != SQLITE_OK && status != SQLITE_ROW && status != SQLITE_DONE) {
    fail("{}: {}; {}", printable(path_), sqlite3_errmsg(handle()),
         mode_ == Mode::create ? "check the disk's free space and the folder's permissions"
                               : "is this a folder that `crosstalk run` wrote?");
  }
}

Statement::Statement(const Database& database, const char* sql) : database_(database) {
  sqlite3_stmt* statement = nullptr;
  database.check(sqlite3_prepare_v2(database.handle(), sql, -1, &statement, nullptr));
  statement_.reset(statement);
}

bool Statement::step() {
  const int status = sqlite3_step(statement_.get());
  database_.check(status);
  return status == SQLITE_ROW;
}

std::string Statement::text(int column) const {
  const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement_.get(), column));
  return text != nullptr ? text : "";
}

void Statement::bind(int position, std::string_view text) {
  database_.check(sqlite3_bind_text64(statement_.get(), position, text.empty() ? "" : text.data(),
                                      text.size(), SQLITE_TRANSIENT, SQLITE_UTF8));
}

}  // namespace crosstalk::analysis
