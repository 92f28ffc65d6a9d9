#pragma once

#include <array>

#include "core/util/enum_names.h"

// Vendor-neutral names for NIC and switch counters. gen/counters maps each vendor's names to these,
// and the analysis uses only these.

namespace crosstalk {

// Each is named from the point of view of the port that counts it; see docs/reference/counters.md.
// The functions below rely on the order: byte counters come first, and gauges come last.
// The two pfc_frames kinds are for ports that count the PFC frames of all priorities together.
CROSSTALK_NAMED_ENUM(CounterKind, bytes_sent, bytes_received, pauses_received, pauses_sent,
                     paused_ns, pausing_ns, pfc_frames_received, pfc_frames_sent, ecn_marked,
                     ecn_received, cnps_sent, cnps_handled, cnps_ignored, discards_in, discards_out,
                     oversize, gaps, naks, timeouts, retries, tcp_retransmits, host_drops,
                     crc_errors, fec_corrected, fec_uncorrectable, link_flaps, queue_bytes,
                     speed_bps)

// The counters that show a fault of the link itself.
inline constexpr std::array kLinkErrorKinds{CounterKind::crc_errors, CounterKind::fec_uncorrectable,
                                            CounterKind::link_flaps};

constexpr bool is_gauge(CounterKind counter_kind) {
  return counter_kind >= CounterKind::queue_bytes;
}
constexpr bool is_bytes(CounterKind counter_kind) {
  return counter_kind <= CounterKind::bytes_received;
}
constexpr bool is_pause(CounterKind counter_kind) {
  return counter_kind >= CounterKind::pauses_received && counter_kind <= CounterKind::pausing_ns;
}
constexpr bool is_pause_time(CounterKind counter_kind) {
  return counter_kind == CounterKind::paused_ns || counter_kind == CounterKind::pausing_ns;
}

}  // namespace crosstalk
