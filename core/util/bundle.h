#pragma once

#include <filesystem>
#include <optional>
#include <string>

// Where this program is, if it runs from the portable bundle that packaging/bundle.py makes.

namespace crosstalk {

// The list of a bundle's files, with their hashes.
inline constexpr const char* kBundleManifest = "SHA256SUMS";

std::optional<std::filesystem::path> bundle_folder();

// The path that starts another copy of this program.
std::string own_program();

}  // namespace crosstalk
