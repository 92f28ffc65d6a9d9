#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "core/util/enum_names.h"

// What a NIC's or switch's counter counts, whatever name its vendor gives it.

namespace crosstalk {

// Each is from the point of view of the port that counts it. docs/counters.md describes them.
CROSSTALK_NAMED_ENUM(CounterKind, bytes_sent, bytes_received, pauses_received, pauses_sent,
                     paused_ns, pausing_ns, ecn_marked, ecn_received, cnps_sent, cnps_handled,
                     cnps_ignored, discards_in, discards_out, oversize, gaps, naks, timeouts,
                     retries, tcp_retransmits, host_drops, crc_errors, fec_corrected,
                     fec_uncorrectable, link_flaps, queue_bytes, speed_bps)

constexpr bool is_gauge(CounterKind counter_kind) {
  return counter_kind >= CounterKind::queue_bytes;
}
constexpr bool is_bytes(CounterKind counter_kind) {
  return counter_kind <= CounterKind::bytes_received;
}
constexpr bool is_pause_time(CounterKind counter_kind) {
  return counter_kind == CounterKind::paused_ns || counter_kind == CounterKind::pausing_ns;
}

}  // namespace crosstalk
