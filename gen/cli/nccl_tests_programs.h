#pragma once

#include <optional>
#include <string>
#include <vector>

// Lets crosstalk stand in for nccl-tests' programs, when it is started under one of their names.

namespace crosstalk::cli {

// Returns crosstalk's own command line: unchanged, or that of a sweep if the program has a name
// such as all_reduce_perf. mpirun and srun start many copies of such a program. Only the first
// becomes the controller, and for the others this returns nothing.
std::optional<std::vector<std::string>> own_command_line(std::vector<std::string> words);

}  // namespace crosstalk::cli
