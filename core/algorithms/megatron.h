#pragma once

#include "core/algorithms/job_step.h"

// The step of a transformer that is trained as Megatron-LM does it: tensor, pipeline, data and
// expert parallelism, with one forward and one backward pass in turn on each stage.
// docs/reference/jobs.md gives each kind of traffic's size.

namespace crosstalk::collectives {

// Returns a program for each stage of the pipeline, and adds their exchanges to `exchanges`.
std::vector<StepProgram> megatron_programs(const Job& job, const Model& model, Nanos compute,
                                           JobExchanges& exchanges);

}  // namespace crosstalk::collectives
