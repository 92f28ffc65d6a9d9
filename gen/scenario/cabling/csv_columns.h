#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>

#include "gen/scenario/cabling/csv_rows.h"

// Recognises the header of a cabling list, and finds the columns of each end of a cable.

namespace crosstalk::scenario {

inline constexpr std::size_t kNoColumn = std::numeric_limits<std::size_t>::max();

struct EndColumns {
  std::size_t device = kNoColumn;
  std::size_t port = kNoColumn;
  std::size_t port_type = kNoColumn;
  std::size_t role = kNoColumn;
};

struct CableColumns {
  enum class Form : std::uint8_t {
    host_and_switch,
    two_ends,       // Such as source and destination, or NetBox's import form.
    netbox_export,  // A cell may hold several names, or none.
  };

  Form form = Form::two_ends;
  std::array<EndColumns, 2> ends;
  std::size_t status = kNoColumn;
  std::size_t type = kNoColumn;
};

// Returns nothing if the row is not a header. Fails if it is one that cannot be read with
// certainty.
std::optional<CableColumns> recognise_header(const std::string& path, const CsvRow& row);

}  // namespace crosstalk::scenario
