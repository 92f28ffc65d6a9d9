#pragma once

#include <functional>

#include "gen/scenario/hosts.h"

// Reads the host files of crosstalk, Open MPI, MPICH, DeepSpeed, pdsh and Slurm, and Ansible's INI
// inventories. A word that might not be a host is refused, because load would be sent to it.

namespace crosstalk::scenario {

// `group` chooses among the groups of an Ansible inventory.
std::vector<HostEntry> parse_host_file(std::string_view text, const std::string& path,
                                       const std::optional<std::string>& group = std::nullopt);
std::vector<HostEntry> read_host_file(const std::string& path,
                                      const std::optional<std::string>& group);

// Calls `read` with each line, trimmed, and adds the line's place to any Error.
void for_each_line(std::string_view text, const std::string& path,
                   const std::function<void(std::string_view)>& read);

}  // namespace crosstalk::scenario
