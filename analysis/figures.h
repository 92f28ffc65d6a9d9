#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/evidence.h"

namespace crosstalk::analysis {

// One number of a summary, or the reason why there is none.
struct Figure {
  enum class Kind : std::uint8_t { real, count, flag, slowdown };
  // How the truth lies to the value, where samples did not finish or a counter has a gap.
  enum class Bound : std::uint8_t { exact, at_least, at_most };

  std::optional<double> value;
  Kind kind = Kind::real;
  Bound bound = Bound::exact;
  std::optional<Interval> interval;
  std::string
      reason;  // Why the value, or a slowdown's interval, is missing; or a counter is a bound.
};

// A workload's figures by path, such as "together.time_us.p99". The JSON, the table and the checks
// all read these, so they cannot disagree.
class Figures {
 public:
  struct Entry {
    std::string path;
    Figure figure;
  };

  void add(std::string path, Figure figure) {
    entries_.push_back({std::move(path), std::move(figure)});
  }
  const std::vector<Entry>& entries() const { return entries_; }
  const Figure* find(std::string_view path) const;
  const Figure& at(std::string_view path) const;

 private:
  std::vector<Entry> entries_;
};

// The paths depend on the plan alone, so empty evidence gives those that a check may name.
Figures figures_of(const Evidence& evidence, std::size_t index);

}  // namespace crosstalk::analysis
