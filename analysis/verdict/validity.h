#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "analysis/findings/findings.h"
#include "analysis/metrics/checks.h"
#include "analysis/metrics/headroom.h"

// Decides whether a run's evidence supports a verdict. `run`, `budget`, `sweep` and `accept` all
// judge their checks through this class.
//
// A pass needs evidence that the test could have failed: the run finished, the load was delivered,
// no host limited it, and the rates are possible. A failure needs evidence that the fabric, and
// not a host, was at fault. Without that, the result is inconclusive, with the reason.

namespace crosstalk::analysis {

// Something that every run must satisfy, whatever its checks.
struct Requirement {
  std::string name;
  Judgement judgement;  // Unless it passed, its reason is a sentence that can stand alone.
};

class Validity {
 public:
  Validity() = default;
  Validity(const RunHeader& run, const AnalysisContext& context, std::span<const Finding> findings);

  // Compares the metric with the check's limit. A pass or a failure that the evidence does not
  // support becomes inconclusive.
  Judgement judge(const Check& check, const Metric& metric) const;

  // Why the workload applied less load than was asked for. Empty if it applied the full load.
  const std::string& why_load_was_weak(std::size_t workload) const {
    return workloads_.at(workload).why_weak;
  }
  const std::vector<Requirement>& requirements() const { return requirements_; }
  // The run's verdict, given the worst of its checks.
  Verdict verdict(Verdict worst_check) const;

 private:
  struct PhaseEvidence {
    std::vector<GeneratorLimit> limits;
    bool stalled = false;  // A sample never finished. A slow host cannot explain that.
  };
  struct WorkloadEvidence {
    std::string name;
    std::array<PhaseEvidence, 2> phases;  // Indexed by PhaseKind.
    std::string why_weak;
    // Its threads sleep so long between polls that sleep could be over half of a sample's time.
    bool mostly_asleep = false;

    const PhaseEvidence& in(PhaseKind phase) const {
      return phases.at(static_cast<std::size_t>(phase));
    }
  };

  void add_workload(const AnalysisContext& context, std::size_t index);
  void add_requirements(const AnalysisContext& context, std::span<const Finding> findings);
  // Each returns the reason why the verdict is inconclusive, or an empty string if it stands.
  std::string why_pass_is_unproven(const Check& check) const;
  std::string why_failure_is_unproven(const Check& check, const Metric& metric) const;

  bool complete_ = false;
  std::string impossible_rate_;  // The evidence of an above_ceiling finding, if there is one.
  std::string wrong_class_;      // The same for a wrong_class finding.
  std::vector<WorkloadEvidence> workloads_;
  std::vector<Requirement> requirements_;
};

// A shuffle that runs alone must deliver this share of its offered rate to count as a full load.
inline constexpr double kMinDelivered = 0.8;

}  // namespace crosstalk::analysis
