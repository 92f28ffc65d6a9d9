#include "analysis/store/database.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "core/util/error.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

constexpr int kBusyTimeoutMs = 10'000;
constexpr const char* kWalSuffix = "-wal";
constexpr const char* kWalIndexSuffix = "-shm";
constexpr const char* kDisableWal = "PRAGMA journal_mode = DELETE";
// A transaction takes its snapshot when it first reads.
constexpr const char* kBeginSnapshot = "BEGIN; PRAGMA schema_version";

// Tells SQLite that nobody writes the file, so that it needs no lock and no WAL.
std::string immutable_uri(const std::string& path) {
  std::string uri = "file:";
  for (const char letter : path) {
    uri += fmt::format("%{:02x}", static_cast<unsigned char>(letter));
  }
  return uri + "?immutable=1";
}

// Returns SQLITE_BUSY at once if a reader blocks the statement.
int execute_without_waiting(sqlite3* connection, const char* sql) {
  sqlite3_busy_timeout(connection, 0);
  const int status = sqlite3_exec(connection, sql, nullptr, nullptr, nullptr);
  sqlite3_busy_timeout(connection, kBusyTimeoutMs);
  return status;
}

// Copies the database page by page into a file that needs no WAL.
void copy_database(const Database& source, const std::string& path) {
  const Database copy(path, Database::Mode::create);
  sqlite3_backup* backup = sqlite3_backup_init(copy.handle(), "main", source.handle(), "main");
  copy.check(backup != nullptr ? SQLITE_OK : sqlite3_errcode(copy.handle()));
  const int copied = sqlite3_backup_step(backup, -1);
  copy.check(sqlite3_backup_finish(backup));
  copy.check(copied);
  // The copied header selects WAL mode. The connection must read it before it can leave that mode.
  copy.execute("PRAGMA schema_version");
  copy.execute(kDisableWal);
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
  sqlite3_busy_timeout(connection, kBusyTimeoutMs);
  return status;
}

void Database::open_snapshot() {
  // A reader also asks for write access, which lets SQLite recover a killed writer's WAL.
  check(open(path_, SQLITE_OPEN_READWRITE));
  const int status = sqlite3_exec(handle(), kBeginSnapshot, nullptr, nullptr, nullptr);
  // A file that was left in WAL mode needs an index file, which cannot be created in a full or
  // read-only folder. If there are no pending writes, the file can be read without the index.
  const bool cannot_write = status == SQLITE_CANTOPEN || status == SQLITE_READONLY ||
                            status == SQLITE_IOERR || status == SQLITE_FULL;
  if (!cannot_write) {
    check(status);
  } else if (has_no_pending_writes()) {
    check(open(immutable_uri(path_), SQLITE_OPEN_READONLY | SQLITE_OPEN_URI));
    execute(kBeginSnapshot);
  } else {
    fail(
        "{}: its last writes cannot be recovered here ({}); copy the whole folder to a writable "
        "place, and read it there",
        printable(path_), sqlite3_errmsg(handle()));
  }
}

bool Database::has_no_pending_writes() const {
  return std::ranges::all_of(std::array{kWalSuffix, "-journal"}, [&](const char* suffix) {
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
  if (!error && size % static_cast<std::uintmax_t>(page_size.integer(0)) != 0 &&
      has_no_pending_writes()) {
    check(SQLITE_CORRUPT);
  }
}

void Database::start_wal() const { execute("PRAGMA journal_mode = WAL"); }

void Database::checkpoint_wal() const {
  execute_without_waiting(handle(), "PRAGMA wal_checkpoint(TRUNCATE)");
}

void Database::finish_wal(const std::string& temporary_path) {
  const int status = execute_without_waiting(handle(), kDisableWal);
  if (status != SQLITE_BUSY) {
    check(status);
    connection_.reset();
    return;
  }
  // The reader keeps the file that it opened. The copy has the same pages, so it is still correct
  // if this process dies before the WAL is removed.
  try {
    copy_database(*this, temporary_path);
    std::filesystem::rename(temporary_path, path_);
  } catch (const std::exception&) {
    std::error_code ignored;
    std::filesystem::remove(temporary_path, ignored);
    throw;
  }
  std::filesystem::remove(path_ + kWalSuffix);
  std::filesystem::remove(path_ + kWalIndexSuffix);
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
