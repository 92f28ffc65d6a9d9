#pragma once

#include <string>
#include <vector>

#include "gen/import/json_stream.h"

// Picks the fields that concern shuffles out of one line of a Spark event log.

namespace crosstalk::records {

struct SparkEvent final : JsonHandler {
  enum class Kind : std::uint8_t { other, application, executor, task, stage };

  void on_value(std::string_view path, std::string_view text) override;

  Kind kind = Kind::other;
  bool has_invalid_number = false;
  std::string application;
  std::string application_id;
  std::string host;
  std::string executor;
  std::uint64_t cores = 1;
  std::uint64_t stage = 0;
  std::uint64_t attempt = 0;
  std::vector<std::uint64_t> parents;
  // Times are milliseconds since 1970.
  std::uint64_t launched = 0;
  std::uint64_t finished = 0;
  Bytes remote_bytes = 0;
  std::uint64_t remote_blocks = 0;
  Bytes local_bytes = 0;
  Bytes written_bytes = 0;
};

// Returns nothing if the line is torn or invalid. The content of other events is not examined.
std::optional<SparkEvent> parse_spark_line(std::string_view line);

}  // namespace crosstalk::records
