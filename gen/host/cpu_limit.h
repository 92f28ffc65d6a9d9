#pragma once

#include <filesystem>
#include <optional>

// The CPU limit of a container or a service. Threads that spin beyond it are stopped for the rest
// of each period, typically 100 ms, which would look like a stall of the fabric.

namespace crosstalk::host {

// Returns the lowest limit of this process's cgroup and of those above it, in cores. `root` is "/"
// on a real host.
std::optional<double> cpu_limit(const std::filesystem::path& root = "/");

}  // namespace crosstalk::host
