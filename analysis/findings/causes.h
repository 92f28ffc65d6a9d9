#pragma once

#include "analysis/fabric/context.h"
#include "analysis/findings/findings.h"

// Why a workload was slow. Each looks for one family of causes, and may rely on what those before
// it have found. An absent counter raises nothing.

namespace crosstalk::analysis {

// What a reader must know before trusting a workload's figures: wrong_sum, unfinished, overloaded
// and generator_limited.
void find_doubts_about(const AnalysisContext& context, std::size_t workload, Diagnosis& diagnosis);
void find_rates_above_ceiling(const AnalysisContext& context, Diagnosis& diagnosis);
// slow_link, from the ports' speeds.
void find_slow_links(const AnalysisContext& context, Diagnosis& diagnosis);
// slow_receiver, pfc_pause and pause_spreading.
void find_pauses(const AnalysisContext& context, Diagnosis& diagnosis);
// mtu_mismatch and marks_rewritten.
void find_faulty_paths(const AnalysisContext& context, Diagnosis& diagnosis);
void find_loss(const AnalysisContext& context, Diagnosis& diagnosis);
void find_congestion_control_off(const AnalysisContext& context, Diagnosis& diagnosis);
// ecmp_collision and steering_failed.
void find_collisions(const AnalysisContext& context, Diagnosis& diagnosis);
// rail_down.
void find_lost_rails(const AnalysisContext& context, Diagnosis& diagnosis);
// wrong_rail. It needs every rank's rail to be its NIC's place among all of its host's.
void find_wrong_rails(const AnalysisContext& context, Diagnosis& diagnosis);
// slow_link, from a ring's times, where nothing else explains them.
void find_lagging_links(const AnalysisContext& context, Diagnosis& diagnosis);
// shared_queue and no_fabric_congestion.
void find_contention(const AnalysisContext& context, Diagnosis& diagnosis);
void find_missing_evidence(const AnalysisContext& context, Diagnosis& diagnosis);

}  // namespace crosstalk::analysis
