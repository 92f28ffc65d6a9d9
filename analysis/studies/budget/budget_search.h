#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace crosstalk::analysis {

// Finds the greatest load at which checks hold, given that less load does less harm. It doubles the
// load until they do not, halves the gap, and then tries its answer afresh. Loads are shares.
class BudgetSearch {
 public:
  struct Attempt {
    double share = 0;
    std::uint32_t rounds = 0;
    bool confirms = false;
  };
  enum class Outcome : std::uint8_t {
    holds,
    straddles,  // More rounds might decide.
    does_not_hold,
  };

  // Near the limit it takes twice `rounds`.
  BudgetSearch(double maximum, double resolution, std::uint32_t rounds);

  // Nothing once it is over.
  const std::optional<Attempt>& next() const { return next_; }
  void record(Outcome outcome);

  // Whether the last attempt confirmed its share.
  bool found() const { return found_; }
  // The least at which the checks did not hold.
  std::optional<double> limit() const { return limit_; }

 private:
  std::optional<Attempt> choose() const;

  double maximum_;
  double resolution_;
  std::uint32_t rounds_;
  std::vector<double> held_;  // Ascending.
  std::optional<double> limit_;
  int failed_confirmations_ = 0;
  bool found_ = false;
  std::optional<Attempt> next_;
};

}  // namespace crosstalk::analysis
