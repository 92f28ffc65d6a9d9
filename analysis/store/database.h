#pragma once

#include <sqlite3.h>

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/util/clock.h"
#include "core/util/owned.h"

// Thin RAII wrappers for SQLite connections, statements and transactions. They turn SQLite's status
// codes into errors for the user. Values are always bound as parameters, never pasted into SQL.

namespace crosstalk::analysis {

class Database : NonMovable {
 public:
  enum class Mode : std::uint8_t { create, read };

  // In read mode, the connection keeps seeing the file as it was when it was opened.
  Database(std::string path, Mode mode);

  // Sends later commits to a write-ahead log (WAL) beside the file, so that readers cannot block
  // them.
  void start_wal() const;
  // Copies the WAL into the file, as far as readers allow. It neither waits nor fails.
  void checkpoint_wal() const;
  // Merges the WAL into the file, removes it and closes the connection. If a reader prevents that,
  // a copy is written to `temporary_path` and then replaces the file.
  void finish_wal(const std::string& temporary_path);

  void execute(const char* sql) const;
  // Throws unless `status` is a success.
  void check(int status) const;
  sqlite3* handle() const { return connection_.get(); }

 private:
  int open(const std::string& name, int flags);
  void open_snapshot();
  void require_whole_pages() const;
  bool has_no_pending_writes() const;

  std::string path_;
  Mode mode_;
  Owned<sqlite3, sqlite3_close> connection_;
};

class Statement {
 public:
  Statement(const Database& database, const char* sql);

  // Resets the statement and binds these values to its parameters.
  template <typename... Values>
  Statement& bind_all(const Values&... values) {
    sqlite3_reset(statement_.get());
    int position = 0;
    (bind(++position, values), ...);
    return *this;
  }

  // Runs the statement or advances to its next row. Returns whether there is a row.
  bool step();
  std::int64_t integer(int column) const { return sqlite3_column_int64(statement_.get(), column); }
  std::string text(int column) const;
  // Returns nothing if the column is NULL.
  template <typename Value>
  std::optional<Value> optional_integer(int column) const {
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
