#include "analysis/store/timestamps.h"

#include <fmt/chrono.h>

#include <ctime>

namespace crosstalk::analysis {

std::string utc_timestamp() { return fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr))); }

std::chrono::seconds unix_time_of(const std::string& timestamp) {
  std::tm parts{};
  return std::chrono::seconds(
      ::strptime(timestamp.c_str(), "%Y-%m-%dT%TZ", &parts) != nullptr ? ::timegm(&parts) : 0);
}

}  // namespace crosstalk::analysis
