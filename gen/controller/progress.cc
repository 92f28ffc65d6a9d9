#include "gen/controller/progress.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <optional>

#include "core/util/text.h"

namespace crosstalk::controller {
namespace {

constexpr std::size_t kBarWidth = 16;

std::size_t terminal_width() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

// The rate to show for a workload whose ranks receive `total` between them. A probe shows none.
std::optional<BitRate> displayed_rate(const WorkloadPlan& workload, BitRate total) {
  using Shown = std::optional<BitRate>;
  return workload.visit(
      // What one rank of a collective receives is its bus bandwidth.
      [&](const CollectiveSpec&) {
        return Shown{BitRate{total.per_second / workload.rank_count()}};
      },
      [&](const ShuffleSpec&) { return Shown{total}; }, [](const ProbeSpec&) { return Shown{}; });
}

}  // namespace

void print_warnings(std::span<const std::string> warnings) {
  for (const std::string& warning : warnings) {
    std::cerr << fmt::format("warning: {}\n", printable(warning));
  }
}

ProgressLine::ProgressLine(const Plan& plan, bool phase_lines, LiveMetrics* metrics)
    : plan_(plan),
      is_terminal_(::isatty(STDERR_FILENO) == 1),
      phase_lines_(phase_lines),
      metrics_(metrics),
      phase_count_(phases_of(plan).size()) {}

void ProgressLine::begin_phase(const Phase& phase) {
  if (metrics_ != nullptr) {
    metrics_->begin_phase(plan_, phase);
  }
  phase_ = phase;
  rates_.assign(plan_.hosts.size(), {});
  draw_bar(Nanos::zero(), "connecting");
}

void ProgressLine::update(std::size_t host, const std::vector<double>& bits_per_second) {
  if (metrics_ != nullptr) {
    metrics_->update(plan_, host, bits_per_second);
  }
  // The rates are smoothed, because bursts and large messages make single reports uneven.
  std::vector<double>& smoothed = rates_[host];
  if (smoothed.size() != bits_per_second.size()) {
    smoothed = bits_per_second;
  }
  for (std::size_t workload = 0; workload < smoothed.size(); ++workload) {
    smoothed[workload] += (bits_per_second[workload] - smoothed[workload]) / 3;
  }
  const Time now = Clock::now();
  const bool all_reported = std::ranges::none_of(rates_, &std::vector<double>::empty);
  if (all_reported && now - drawn_at_ >= 200ms) {
    drawn_at_ = now;
    draw_bar(now - load_began_, rates_text());
  }
}

void ProgressLine::end_phase(const analysis::PhaseRecord& record) {
  if (metrics_ != nullptr) {
    metrics_->end_phase(plan_, record);
  }
  if (!is_terminal_ && phase_lines_) {
    std::cerr << fmt::format("[{}/{}] {}\n", phases_done_ + 1, phase_count_, label());
  }
  ++phases_done_;
}

std::string ProgressLine::label() const {
  return fmt::format("round {}, {}", phase_.round + 1, phase_name(plan_, phase_));
}

std::string ProgressLine::rates_text() const {
  std::string text;
  for (const std::uint32_t index : phase_.workloads) {
    const WorkloadPlan& workload = plan_.workloads[index];
    BitRate total;
    for (const std::vector<double>& host : rates_) {
      total.per_second += index < host.size() ? host[index] : 0;
    }
    if (const auto rate = displayed_rate(workload, total)) {
      text += phase_.together() ? fmt::format("{} {}  ", workload.name, format_rate(*rate))
                                : format_rate(*rate);
    }
  }
  return text;
}

void ProgressLine::draw_bar(Nanos elapsed, std::string_view status) const {
  const double share_of_phase = std::clamp(
      to_seconds(elapsed) / to_seconds(plan_.timing.warmup + plan_.timing.phase), 0.0, 1.0);
  const double done =
      (static_cast<double>(phases_done_) + share_of_phase) / static_cast<double>(phase_count_);
  draw(fmt::format("[{:<{}}] {:3.0f}% {}: {}",
                   std::string(static_cast<std::size_t>(done * kBarWidth), '#'), kBarWidth,
                   100 * done, label(), status));
}

void ProgressLine::draw(std::string_view line) const {
  if (is_terminal_) {
    std::cerr << '\r' << line.substr(0, terminal_width() - 1) << "\x1b[K";
  }
}

}  // namespace crosstalk::controller
