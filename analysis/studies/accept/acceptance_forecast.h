#pragma once

#include <string>
#include <vector>

// How long an acceptance test is expected to take, and how much it will store. A dry run prints it,
// and so does a real test before it sends any load.

namespace crosstalk::analysis {

struct StageForecast {
  std::string name;
  std::size_t runs = 0;
  double seconds = 0;
  double disk_bytes = 0;
};

struct AcceptanceForecast {
  std::size_t hosts = 0;
  std::size_t nics = 0;
  std::size_t leaves = 0;
  std::size_t uplinks = 0;
  std::size_t cables = 0;  // How many were read from --cabling.
  std::vector<StageForecast> stages;

  StageForecast total() const;
};

std::string forecast_to_text(const AcceptanceForecast& forecast);

}  // namespace crosstalk::analysis
