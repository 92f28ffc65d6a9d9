#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/plan/plan.h"
#include "core/util/owned.h"
#include "gen/controller/live_metrics.h"

namespace crosstalk::controller {

void print_warnings(std::span<const std::string> warnings);

// On standard error: a bar with live rates on a terminal, and a line for each phase elsewhere.
class ProgressLine : NonMovable {
 public:
  // Without `lines`, only the bar is ever shown.
  explicit ProgressLine(const Plan& plan, bool lines = true, LiveMetrics* metrics = nullptr);
  ~ProgressLine() { draw(""); }

  void begin_phase(const Phase& phase);
  void begin_load(Time start) { load_began_ = start; }
  void update(std::size_t host, const std::vector<double>& bits_per_second);
  void end_phase(const analysis::PhaseRecord& record);

 private:
  std::string label() const;
  std::string rates() const;
  void draw_bar(Nanos loaded, std::string_view status) const;
  void draw(std::string_view line) const;

  const Plan& plan_;
  bool terminal_;
  bool lines_;
  LiveMetrics* metrics_;
  std::size_t phases_;
  std::size_t phases_done_ = 0;
  Phase phase_;
  Time load_began_;
  Time drawn_at_;
  std::vector<std::vector<double>> rates_;  // By host, then workload.
};

}  // namespace crosstalk::controller
