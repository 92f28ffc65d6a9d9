#pragma once

#include <span>

#include "core/plan/plan.h"
#include "core/results/traces.h"

namespace crosstalk::host {

struct Dcb {
  Qos qos;
  // Empty until one has been counted, since a driver that keeps none gives zeros.
  std::vector<NamedCount> pauses;
};

// Nothing if the interface has no DCB.
std::optional<Dcb> read_dcb(const std::string& interface);
// `attributes` answer DCB_CMD_IEEE_GET.
std::optional<Dcb> parse_dcb(std::span<const std::byte> attributes);

}  // namespace crosstalk::host
