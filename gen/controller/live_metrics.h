#pragma once

#include <map>
#include <mutex>
#include <string>

#include "analysis/store/run.h"
#include "core/util/owned.h"

struct MHD_Daemon;

namespace crosstalk::controller {

// Serves a run's progress as OpenMetrics, from a thread of its own. docs/reports.md lists them.
class LiveMetrics : NonMovable {
 public:
  // Throws if it cannot listen there.
  LiveMetrics(const IpAddress& address, std::uint16_t port);
  ~LiveMetrics();

  void begin_phase(const Plan& plan, const Phase& phase);
  void update(const Plan& plan, std::size_t host, const std::vector<double>& bits_per_second);
  void end_phase(const Plan& plan, const analysis::PhaseRecord& record);

  std::string text() const;

 private:
  using Series = std::map<std::string, double>;  // By their labels.

  mutable std::mutex mutex_;
  std::map<std::string_view, Series> families_;
  MHD_Daemon* server_ = nullptr;
};

}  // namespace crosstalk::controller
