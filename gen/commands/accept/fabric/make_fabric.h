#pragma once

#include "analysis/studies/doctor/preflight.h"
#include "gen/commands/accept/setup.h"

// Fills in `AcceptSetup::fabric`, and each NIC's place in it. These functions contact nothing.

namespace crosstalk::accept {

// `inspection` has the discovered topology, and one reading of the switches' counters.
void make_fabric(const analysis::PreflightData& inspection, AcceptSetup& setup);

// The fabric of a dry run. Unless the cabling list or the profile gives the leaves, each rail has
// leaves of 32 NICs. Unless they give the spines, there is one for each NIC of the largest leaf.
void assume_fabric(AcceptSetup& setup);

// Marks the uplinks that the profile's `avoid` names. Call it again when spines have got names.
void mark_avoided_uplinks(AcceptSetup& setup);

// The speed of a leaf's NICs over the speed of its uplinks, on the leaf where that is highest.
std::optional<double> oversubscription_of(const AcceptSetup& setup);

}  // namespace crosstalk::accept
