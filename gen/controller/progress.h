#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/plan/plan.h"
#include "core/util/owned.h"
#include "gen/controller/live_metrics.h"

// What the controller prints on standard error while a run is in progress.

namespace crosstalk::controller {

void print_warnings(std::span<const std::string> warnings);

// On a terminal, this draws a bar with live rates. Elsewhere it prints a line after each phase. It
// also passes every update on to `metrics`, if that is not null.
class ProgressLine : NonMovable {
 public:
  // `plan` must outlive this. If `phase_lines` is false, nothing but the bar is ever printed.
  explicit ProgressLine(const Plan& plan, bool phase_lines = true, LiveMetrics* metrics = nullptr);
  ~ProgressLine() { draw(""); }

  void begin_phase(const Phase& phase);
  void begin_load(Time start) { load_began_ = start; }
  void update(std::size_t host, const std::vector<double>& bits_per_second);
  void end_phase(const analysis::PhaseRecord& record);

 private:
  std::string label() const;
  std::string rates_text() const;
  void draw_bar(Nanos elapsed, std::string_view status) const;
  void draw(std::string_view line) const;

  const Plan& plan_;
  bool is_terminal_;
  bool phase_lines_;
  LiveMetrics* metrics_;
  std::size_t phase_count_;
  std::size_t phases_done_ = 0;
  Phase phase_;
  Time load_began_;
  Time drawn_at_;
  std::vector<std::vector<double>> rates_;  // Indexed by host, then by workload.
};

}  // namespace crosstalk::controller
