#pragma once

#include <functional>
#include <variant>

#include "gen/import/record.h"

// Parses the lines of an NCCL or RCCL debug log. A record may begin anywhere in a line, behind a
// launcher's prefix or other output, and processes that share a file tear each other's records.

namespace crosstalk::records {

inline constexpr std::string_view kNcclMarker = "] NCCL INFO ";

struct NcclCall {
  CallType type;
  Bytes size = 0;         // As nccl-tests would print it.
  Bytes count_bytes = 0;  // The count times the size of an element.
  std::uint32_t ranks = 0;
  std::uint32_t root = 0;  // The peer of a send.
  std::string_view comm;
};

// A communicator has been created.
struct NcclInit {
  std::string_view comm;
  std::uint32_t ranks = 0;
  std::string_view id;  // A communicator that was split from another may have none.
  std::string_view parent;
  std::string split;  // Tells it apart from the parent's other children.
};

struct NcclNodes {
  std::string_view comm;
  std::uint32_t ranks = 0;
  std::uint32_t local_ranks = 0;
};

// The choice for the process's latest call.
struct NcclChoiceLine {
  Bytes bytes = 0;
  std::optional<std::string> algorithm;  // Unset for one that crosstalk lacks.
  Protocol protocol = Protocol::simple;
};

struct NcclRecord {
  std::string_view host;  // Other text may be glued to its front.
  std::uint64_t process = 0;
  std::uint64_t device = 0;
  std::optional<Nanos> time_of_day;  // Set only if the log gives fractions of a second.
  std::variant<NcclCall, NcclInit, NcclNodes, NcclChoiceLine> content;
};

// Calls `use` with each whole record of those kinds. Returns the number of torn calls.
std::size_t parse_nccl_line(std::string_view line,
                            const std::function<void(const NcclRecord&)>& use);

}  // namespace crosstalk::records
