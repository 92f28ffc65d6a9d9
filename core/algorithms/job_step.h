#pragma once

#include "core/algorithms/iteration.h"

// Builds the step of a job, from its model or from its list of operations. An operation whose
// groups lie within hosts is left out, because its time is part of the job's compute time.
//
// The step ends with an empty All-Reduce over all ranks, where a real job reduces its gradients'
// norm. So all ranks share one step time, and the control flags reach them all.

namespace crosstalk::collectives {

// The job must have been placed.
Iteration job_iteration(const CollectiveSpec& spec, const Job& job);

// The groups in which a listed operation runs, on the layout that the job was scaled down to.
RankGroups scaled_groups(const Job& job, RankGroups listed);

// Collects a job's exchanges, and gives each its algorithm, its stream and its links.
class JobExchanges {
 public:
  JobExchanges(const CollectiveSpec& spec, const ParallelLayout& layout)
      : spec_(spec), layout_(layout) {}

  // Returns the number of the exchange, or nothing if its groups lie within hosts. `shape` needs
  // only what is particular to it, such as a skew. `operation` gives the rest.
  std::optional<std::uint32_t> add(const ListedOperation& operation, Shape shape = {});
  // Adds the end of the step to each stage's program.
  Iteration finish(std::vector<StepProgram> stages);

 private:
  std::uint32_t ranks_per_host(RankGroups groups) const;
  std::uint32_t add_exchange(Exchange exchange);

  const CollectiveSpec& spec_;
  ParallelLayout layout_;
  std::vector<Exchange> exchanges_;
  std::uint8_t streams_ = 0;
  std::uint32_t channels_ = 0;
};

}  // namespace crosstalk::collectives
