#pragma once

#include "analysis/studies/accept/acceptance.h"
#include "gen/commands/accept/setup.h"
#include "gen/commands/doctor.h"

// The `doctor` stage of an acceptance test, which sends no load.

namespace crosstalk::accept {

controller::DoctorOptions doctor_options(const AcceptOptions& options, Dscp roce, Dscp tcp);

// If the checks find anything they are repeated, and a finding must appear both times. Sets the
// stage's verdict and note, as they are without the returned findings.
analysis::PreflightReport run_doctor_stage(const AcceptSetup& setup, const protocol::Access& access,
                                           analysis::StageResult& stage_result);

}  // namespace crosstalk::accept
