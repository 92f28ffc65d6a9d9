#pragma once

#include <string>

// Asks kubectl for the pods that `--selector` matches.

namespace crosstalk::launch {

// Returns a host list in which each host's address is its pod. A host is named after its node, as
// in a cabling list, unless two of the pods share a node. Throws if there is no pod.
std::string list_pods(const std::string& selector, const std::string& pod_namespace);

}  // namespace crosstalk::launch
