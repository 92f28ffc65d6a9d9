#pragma once

#include <sqlite3.h>

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/util/clock.h"
#include "core/util/owned.h"

namespace crosstalk::analysis {

// A thin owner of a SQLite connection. Values are always bound, never pasted into SQL.
class Database : NonMovable {
 public:
  enum class Mode : std::uint8_t { create, read };

  // A reader sees the file as it was when it was opened, for as long as it lives.
  Database(std::string path, Mode mode);

  // From here on, commits go to a write-ahead log beside the file, so that no reader can block
  // them.
  void begin_log() const;
  // Copies the log into the file, as far as readers allow. It neither waits nor fails.
  void flush_log() const;
  // Makes the file whole without its log, whatever readers there are, and closes it. If a reader
  // is in the way, a copy is written to `spare_path` and takes the file's place.
  void end_log(const std::string& spare_path);

  void execute(const char* sql) const;
  // Throws unless `status` is a success.
  void check(int status) const;
  sqlite3* handle() const { return connection_.get(); }

 private:
  int open(const std::string& name, int flags);
  void open_snapshot();
  void require_whole_pages() const;
  bool log_is_empty() const;

  std::string path_;
  Mode mode_;
  Owned<sqlite3, sqlite3_close> connection_;
};

class Statement {
 public:
  Statement(const Database& database, const char* sql);

  // Starts the statement anew with these parameters.
  template <typename... Values>
  Statement& with(const Values&... values) {
    sqlite3_reset(statement_.get());
    int position = 0;
    (bind(++position, values), ...);
    return *this;
  }

  // Whether there is a row.
  bool step();
  std::int64_t integer(int column) const { return sqlite3_column_int64(statement_.get(), column); }
  std::string text(int column) const;
  // An integer, or NULL.
  template <typename Value>
  std::optional<Value> maybe(int column) const {
    if (sqlite3_column_type(statement_.get(), column) == SQLITE_NULL) {
      return std::nullopt;
    }
    return static_cast<Value>(integer(column));
  }

 private:
  void bind(int position, std::string_view text);
  void bind(int position, Nanos span) { bind(position, span.count()); }
  void bind(int position, std::integral auto number) {
    database_.check(
        sqlite3_bind_int64(statement_.get(), position, static_cast<std::int64_t>(number)));
  }
  template <typename Value>
  void bind(int position, const std::optional<Value>& value) {
    if (value) {
      bind(position, *value);
    } else {
      database_.check(sqlite3_bind_null(statement_.get(), position));
    }
  }

  const Database& database_;
  Owned<sqlite3_stmt, sqlite3_finalize> statement_;
};

// Rolls back unless it is committed.
class Transaction : NonMovable {
 public:
  explicit Transaction(Database& database) : database_(database) { database.execute("BEGIN"); }
  ~Transaction() { sqlite3_exec(database_.handle(), "ROLLBACK", nullptr, nullptr, nullptr); }

  void commit() { database_.execute("COMMIT"); }

 private:
  Database& database_;
};

}  // namespace crosstalk::analysis
