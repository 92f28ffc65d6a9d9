#pragma once

#include <map>
#include <string>
#include <string_view>

#include "analysis/studies/accept/acceptance.h"

// Results as metrics for Prometheus. The text is valid OpenMetrics. With only gauges, it is also
// valid in the older text format, which node_exporter's text collector reads.

namespace crosstalk::analysis {

struct MetricFamily {
  std::string_view name;
  std::string_view help;
  bool is_counter = false;
};

class OpenMetrics {
 public:
  using Labels = std::vector<std::pair<std::string_view, std::string_view>>;

  // Returns the sample with these labels, which starts at zero. `family` must be static.
  double& sample(const MetricFamily& family, const Labels& labels = {});
  void erase(const MetricFamily& family, const Labels& labels);
  void clear(const MetricFamily& family) { families_.erase(family.name); }

  // The text without the line that ends an exposition, so that several can be joined.
  std::string families_text() const;

 private:
  struct Samples {
    const MetricFamily* family = nullptr;
    std::map<std::string, double> by_labels;
  };

  std::map<std::string_view, Samples> families_;
};

// Every exposition of crosstalk's begins and ends with these.
inline constexpr std::string_view kExpositionStart = "# HELP crosstalk_";
inline constexpr std::string_view kExpositionEnd = "# EOF\n";

// The verdict, the checks, the findings, and a run's slowdowns.
OpenMetrics result_metrics(const Summary& summary);
OpenMetrics result_metrics(const Acceptance& acceptance);

}  // namespace crosstalk::analysis
