#pragma once

#include <chrono>
#include <string>

// The dates of stored results, which are in ISO 8601 and UTC.

namespace crosstalk::analysis {

std::string utc_timestamp();
// Returns the time since 1970, or zero if the text is not such a date.
std::chrono::seconds unix_time_of(const std::string& timestamp);

}  // namespace crosstalk::analysis
