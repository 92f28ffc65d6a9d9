#pragma once

#include <array>
#include <cstddef>
#include <string>

namespace crosstalk::control {

// The secret that a controller and its agents share.
using Key = std::array<std::byte, 32>;

// A key file holds 64 hex digits. Errors never show its contents.
Key read_key_file(const std::string& path);
std::string new_key_text();

}  // namespace crosstalk::control
