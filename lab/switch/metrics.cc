#include "lab/switch/metrics.h"

#include <fmt/format.h>

namespace crosstalk::lab {
namespace {

double number_of(std::uint64_t count) { return static_cast<double>(count); }
double number_of(Nanos time) { return to_seconds(time); }
double number_of(BitRate rate) { return rate.per_second; }

class Exposition {
 public:
  explicit Exposition(std::span<const PortCounts> ports) : ports_(ports) {}

  template <typename Value>
  void add(std::string_view name, Value PortCounts::* member) {
    declare(name);
    for (const PortCounts& port : ports_) {
      add_sample(name, port, "", number_of(port.*member));
    }
  }

  template <typename Value>
  void add(std::string_view name, Value PriorityCounts::* member) {
    declare(name);
    for (const PortCounts& port : ports_) {
      for (std::size_t priority = 0; priority < kPriorities; ++priority) {
        add_sample(name, port, fmt::format(R"(,priority="{}")", priority),
                   number_of(port.priorities[priority].*member));
      }
    }
  }

  std::string text() const { return text_ + "# EOF\n"; }

 private:
  void declare(std::string_view name) {
    constexpr std::string_view kCounterSuffix = "_total";
    const bool counter = name.ends_with(kCounterSuffix);
    name.remove_suffix(counter ? kCounterSuffix.size() : 0);
    text_ += fmt::format("# TYPE switch_{} {}\n", name, counter ? "counter" : "gauge");
  }

  void add_sample(std::string_view name, const PortCounts& port, std::string_view more_labels,
                  double value) {
    text_ += fmt::format("switch_{}{{switch=\"{}\",port=\"{}\",peer=\"{}\"{}}} {}\n", name,
                         port.switch_name, port.name, port.peer, more_labels, value);
  }

  std::span<const PortCounts> ports_;
  std::string text_;
};

}  // namespace

std::string to_metrics(std::span<const PortCounts> ports) {
  Exposition exposition(ports);
  exposition.add("speed_bps", &PortCounts::rate);
  exposition.add("crc_errors_total", &PortCounts::crc_errors);
  exposition.add("oversize_total", &PortCounts::oversize);
  exposition.add("bytes_received_total", &PriorityCounts::bytes_received);
  exposition.add("bytes_sent_total", &PriorityCounts::bytes_sent);
  exposition.add("queue_bytes", &PriorityCounts::queue_bytes);
  exposition.add("discards_out_total", &PriorityCounts::discards);
  exposition.add("ecn_marked_total", &PriorityCounts::marks);
  exposition.add("pauses_sent_total", &PriorityCounts::pauses_sent);
  exposition.add("pauses_received_total", &PriorityCounts::pauses_received);
  exposition.add("pausing_seconds_total", &PriorityCounts::pausing);
  exposition.add("paused_seconds_total", &PriorityCounts::paused);
  return exposition.text();
}

}  // namespace crosstalk::lab
