#include "analysis/studies/accept/acceptance_forecast.h"

#include <fmt/core.h>

#include <cmath>

#include "analysis/format/table.h"
#include "core/util/text.h"
#include "core/util/units.h"

namespace crosstalk::analysis {

StageForecast AcceptanceForecast::total() const {
  StageForecast sum;
  for (const StageForecast& stage : stages) {
    sum.runs += stage.runs;
    sum.seconds += stage.seconds;
    sum.disk_bytes += stage.disk_bytes;
  }
  return sum;
}

std::string forecast_to_text(const AcceptanceForecast& forecast) {
  const auto duration_of = [](const StageForecast& stage) {
    return format_duration(from_seconds(std::ceil(stage.seconds)));
  };
  Table table(1);
  for (const StageForecast& stage : forecast.stages) {
    table.add_row({stage.name, stage.runs == 0 ? "no load" : count_of(stage.runs, "run"),
                   duration_of(stage)});
  }
  const StageForecast total = forecast.total();
  return fmt::format(
      "Testing {} on {} will take about {} and {} of disk, and more if anything needs a "
      "retest:\n{}",
      count_of(forecast.nics, "NIC"), count_of(forecast.hosts, "host"), duration_of(total),
      format_size(round_up(static_cast<Bytes>(total.disk_bytes), kMiB)), table.text());
}

}  // namespace crosstalk::analysis
