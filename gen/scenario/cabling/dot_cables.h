#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "gen/scenario/cabling/listed_cable.h"

// Reads the cables of a Graphviz DOT file, such as PTM's topology.dot, through cgraph. Its parser
// has global state, so only one thread may read at a time.

namespace crosstalk::scenario {

bool is_dot_graph(std::string_view text);
std::vector<ListedCable> read_dot_cables(const std::string& path, std::string_view text);

// cgraph keeps no line numbers, so this searches for the first line that names both ends of the
// cable. It returns zero if the cable is written over several lines.
std::size_t find_dot_line(std::string_view text, const ListedCable& cable);

}  // namespace crosstalk::scenario
