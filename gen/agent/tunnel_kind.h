#pragma once

#include <string>

#include "core/util/enum_names.h"

// An agent that is reached through its launcher sees only connections from loopback. It must still
// know its host's control interface, so as not to load it.

namespace crosstalk::agent {

CROSSTALK_NAMED_ENUM(TunnelKind, ssh, pod)

// The address that ssh connected to, or else the one on the route to Kubernetes' API server or on
// the default route. It is empty if there is no such route.
std::string launcher_side_address(TunnelKind kind);

}  // namespace crosstalk::agent
