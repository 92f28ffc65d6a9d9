#pragma once

#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/store/run.h"
#include "core/util/owned.h"

struct MHD_Daemon;

// The HTTP server behind --metrics. It serves a run's progress at /metrics in the OpenMetrics
// format, from a thread of its own, for Prometheus to scrape. ProgressLine keeps it up to date.

namespace crosstalk::controller {

class LiveMetrics : NonMovable {
 public:
  // Throws if it cannot listen on this address and port.
  LiveMetrics(const IpAddress& address, std::uint16_t port);
  ~LiveMetrics();

  void begin_phase(const Plan& plan, const Phase& phase);
  void update(const Plan& plan, std::size_t host, const std::vector<double>& bits_per_second);
  void end_phase(const Plan& plan, const analysis::PhaseRecord& record);

  // The body of the HTTP response.
  std::string text() const;

 private:
  using Series = std::map<std::string, double>;  // The key is the text of the labels.

  mutable std::mutex mutex_;
  std::map<std::string_view, Series> families_;
  MHD_Daemon* server_ = nullptr;
};

}  // namespace crosstalk::controller
