#pragma once

#include "gen/commands/accept/flows/flow.h"

// Completes what discovery found out about a fabric whose flows can be steered.

namespace crosstalk::accept {

// Discovery probes from each leaf towards only two others, so it misses a link to a spine that both
// of those have lost. This probes each unseen uplink towards a leaf that has the spine.
void probe_unseen_uplinks(AcceptSetup& setup, FlowRunner& runner);

// Probes show only a spine's address. If the leaves' counters name their neighbours, this sends a
// short flow through each spine, and takes the name of the port that carried it.
void name_spines(AcceptSetup& setup, FlowRunner& runner);

// The runs that name_spines() needs if every one succeeds, and their timing.
std::size_t naming_runs(const AcceptSetup& setup);
Timing naming_timing();

}  // namespace crosstalk::accept
