#pragma once

#include <algorithm>
#include <functional>
#include <limits>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "analysis/report/export/json.h"

// Helpers for the JSON documents that crosstalk also reads back: accept.json and flows.json. The
// readers throw Json::exception or std::out_of_range, which read_document turns into a message.

namespace crosstalk::analysis {

// Like dump(), but writes each record of a list on one line, to keep long lists small.
std::string dump_with_one_line_records(const Json& json);

// Parses `text`, checks its schema and passes it to `read`. `path` is used only in error messages.
void read_document(std::string_view text, const std::string& path,
                   const std::function<void(const Json&)>& read);

// Null is read as empty text, and as no number.
std::string text_in(const Json& json, const char* key);
std::optional<double> number_in(const Json& json, const char* key);
std::optional<BitRate> rate_in(const Json& json, const char* key);
Json rate_or_null(const std::optional<BitRate>& rate);
// Throws unless the value is a whole number from 0 to `maximum`.
std::int64_t integer_in(const Json& json, const char* key,
                        std::int64_t maximum = std::numeric_limits<std::int64_t>::max());
Dscp dscp_in(const Json& json, const char* key);
// Whether the key is present, and not null.
bool has_value(const Json& json, const char* key);

// Returns the index in `names` of the text at `key`, and throws if it is not there.
template <typename Names, typename NameOf = std::identity>
std::size_t choice_in(const Json& json, const char* key, const Names& names, NameOf name = {}) {
  const auto found = std::ranges::find(names, text_in(json, key), name);
  if (found == names.end()) {
    throw std::out_of_range(std::string("an unknown ") + key);
  }
  return found - names.begin();
}

}  // namespace crosstalk::analysis
