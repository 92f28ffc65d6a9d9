#include "analysis/database.h"

#include "core/error.h"
#include "core/text.h"

namespace crosstalk::analysis {

Database::Database(std::string path, Mode mode) : path_(std::move(path)), mode_(mode) {
  // A reader asks to write too, where it may: that lets it roll back what a killed writer left.
  const int flags = SQLITE_OPEN_READWRITE | (mode == Mode::create ? SQLITE_OPEN_CREATE : 0);
  sqlite3* connection = nullptr;
  const int status = sqlite3_open_v2(path_.c_str(), &connection, flags, nullptr);
  connection_.reset(connection);
  check(status);
  constexpr int kPatienceMilliseconds = 10'000;
  sqlite3_busy_timeout(connection, kPatienceMilliseconds);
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
