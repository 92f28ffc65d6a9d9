#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <vector>

#include "analysis/report/export/open_metrics.h"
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

  // From now on, the run's slowdowns, checks and verdict are served too, as of its latest phase.
  void begin_run(const analysis::RunHeader& header);
  // Serves the final results. If the endpoint is being scraped, it waits for the next scrape.
  void finish(analysis::OpenMetrics results);

  // The body of the HTTP response.
  std::string scrape();

 private:
  void publish(analysis::OpenMetrics results);

  std::optional<analysis::Summarizer> summarizer_;
  std::mutex mutex_;
  std::condition_variable scraped_;
  analysis::OpenMetrics progress_;
  analysis::OpenMetrics results_;
  Time last_scrape_;
  Nanos scrape_interval_{};  // The longest so far.
  MHD_Daemon* server_ = nullptr;
};

}  // namespace crosstalk::controller
