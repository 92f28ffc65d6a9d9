#pragma once

#include <cstdint>
#include <optional>
#include <vector>

// The search behind `crosstalk budget`. It finds the highest load at which the checks pass,
// assuming that a lower load never does more harm. Loads are shares of the ceiling.
//
// The search starts at a quarter of the maximum, and doubles the load until the checks fail. It
// then bisects until the gap is within the resolution. Finally it repeats the highest load that
// passed, since one of many runs may pass by chance. If that run fails, the search goes on below
// it.
//
// Call `next`, run that attempt, and pass the outcome to `record`, until `next` is empty.

namespace crosstalk::analysis {

class BudgetSearch {
 public:
  struct Attempt {
    double share = 0;
    std::uint32_t rounds = 0;
    bool confirms = false;  // It repeats a load that has passed once.
  };
  enum class Outcome : std::uint8_t {
    holds,
    straddles,  // A confidence interval spans a check's limit, so more rounds might decide.
    does_not_hold,
  };

  // Attempts near the limit, and confirmations, use twice `rounds`.
  BudgetSearch(double maximum, double resolution, std::uint32_t rounds);

  // Empty once the search is over.
  const std::optional<Attempt>& next() const { return next_; }
  void record(Outcome outcome);

  // Whether the last attempt confirmed its share.
  bool found() const { return found_; }
  // The lowest load at which the checks did not pass.
  std::optional<double> limit() const { return limit_; }

 private:
  std::optional<Attempt> choose() const;

  double maximum_;
  double resolution_;
  std::uint32_t rounds_;
  std::vector<double> held_;  // The loads that have passed, in ascending order.
  std::optional<double> limit_;
  int failed_confirmations_ = 0;
  bool found_ = false;
  std::optional<Attempt> next_;
};

}  // namespace crosstalk::analysis
