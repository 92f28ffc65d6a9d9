#pragma once

#include <array>

#include "analysis/fabric/context.h"
#include "analysis/findings/findings.h"

// The detectors. Each looks for one family of problems and adds its findings to the diagnosis. A
// counter that is absent never raises a finding. The comments name the codes that each can raise.

namespace crosstalk::analysis {

// wrong_sum, unfinished, overloaded and generator_limited.
void find_unreliable_figures(const AnalysisContext& context, Diagnosis& diagnosis);
// above_ceiling.
void find_rates_above_ceiling(const AnalysisContext& context, Diagnosis& diagnosis);
// wrong_class.
void find_wrong_classes(const AnalysisContext& context, Diagnosis& diagnosis);
// rail_down.
void find_lost_rails(const AnalysisContext& context, Diagnosis& diagnosis);
// slow_link, from the ports' speeds.
void find_slow_links(const AnalysisContext& context, Diagnosis& diagnosis);
// slow_receiver, pfc_pause and pause_spreading.
void find_pauses(const AnalysisContext& context, Diagnosis& diagnosis);
// mtu_mismatch and marks_rewritten.
void find_faulty_paths(const AnalysisContext& context, Diagnosis& diagnosis);
// loss, or generator_limited if the hosts dropped the packets.
void find_loss(const AnalysisContext& context, Diagnosis& diagnosis);
// congestion_control_off.
void find_congestion_control_off(const AnalysisContext& context, Diagnosis& diagnosis);
// ecmp_collision and steering_failed.
void find_collisions(const AnalysisContext& context, Diagnosis& diagnosis);
// slow_link, from a ring's message times, if no earlier finding explains them.
void find_lagging_links(const AnalysisContext& context, Diagnosis& diagnosis);
// shared_queue and no_fabric_congestion.
void find_contention(const AnalysisContext& context, Diagnosis& diagnosis);
// Raises no finding, and only notes which counters were missing or unusable.
void find_missing_evidence(const AnalysisContext& context, Diagnosis& diagnosis);

// `diagnose` calls these in order, so a detector may rely on what earlier ones have found.
inline constexpr std::array kRunDetectors{
    find_unreliable_figures,
    find_rates_above_ceiling,
    find_wrong_classes,
    find_lost_rails,
    find_slow_links,
    find_pauses,
    find_faulty_paths,
    find_loss,
    find_congestion_control_off,
    find_collisions,
    find_lagging_links,
    find_contention,
    find_missing_evidence,
};

// wrong_rail. Only the doctor calls it, because it needs each rank's rail to be the position of its
// NIC among all the NICs of its host.
void find_wrong_rails(const AnalysisContext& context, Diagnosis& diagnosis);

}  // namespace crosstalk::analysis
