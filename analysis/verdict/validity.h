#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "analysis/findings/findings.h"
#include "analysis/metrics/checks.h"
#include "analysis/metrics/headroom.h"

// The one step that decides whether a run's evidence supports a verdict. `run`, `budget`, `sweep`
// and `accept` all judge through it.
//
// A pass needs evidence that the test could have failed: the run finished, the load was delivered,
// no host held it back, and the rates are possible. A failure needs evidence that the fabric, and
// not a host, was at fault. Without that, the result is inconclusive, with the reason.

namespace crosstalk::analysis {

// Something that every run must satisfy, whatever its checks.
struct Requirement {
  std::string name;
  Judgement judgement;  // Its reason is a whole account, unless it passed.
};

class Validity {
 public:
  Validity() = default;
  Validity(const RunHeader& run, const AnalysisContext& context, std::span<const Finding> findings);

  // Compares the figure with the check's limit, and then asks whether the evidence supports that.
  Judgement judge(const Check& check, const Metric& metric) const;

  // Why a workload was not the load that was asked for. Empty if it was.
  const std::string& weakness_of(std::size_t workload) const {
    return workloads_.at(workload).weakness;
  }
  const std::vector<Requirement>& requirements() const { return requirements_; }
  // The run's verdict, given the worst of its checks.
  Verdict verdict(Verdict checks) const;

 private:
  struct Phases {
    std::vector<GeneratorLimit> limits;
    bool stalled = false;  // A sample never finished, which no slow host explains.
  };
  struct Workload {
    std::string name;
    std::array<Phases, 2> phases;  // By PhaseKind.
    std::string weakness;
    bool mostly_asleep = false;  // Its threads' sleep between polls could be most of a sample.

    const Phases& in(PhaseKind phase) const { return phases.at(static_cast<std::size_t>(phase)); }
  };

  void add_workload(const AnalysisContext& context, std::size_t index);
  void add_requirements(const AnalysisContext& context, std::span<const Finding> findings);
  // Each is empty if the verdict stands.
  std::string doubt_about_pass(const Check& check) const;
  std::string doubt_about_failure(const Check& check, const Metric& metric) const;

  bool complete_ = false;
  std::string impossible_rate_;
  std::vector<Workload> workloads_;
  std::vector<Requirement> requirements_;
};

// A shuffle must deliver this share of what it offers, when alone, to count as that load.
inline constexpr double kMinDelivered = 0.8;

}  // namespace crosstalk::analysis
