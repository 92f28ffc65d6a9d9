#include "core/util/bundle.h"

namespace crosstalk {
namespace {

std::filesystem::path running_file() {
  std::error_code unknown;
  return std::filesystem::read_symlink("/proc/self/exe", unknown);
}

}  // namespace

// In a bundle, the file that the kernel runs is the loader in lib/.
std::optional<std::filesystem::path> bundle_folder() {
  const std::filesystem::path libraries = running_file().parent_path();
  std::error_code unknown;
  const bool is_bundle =
      libraries.filename() == "lib" &&
      std::filesystem::exists(libraries.parent_path() / kBundleManifest, unknown);
  return is_bundle ? std::optional(libraries.parent_path()) : std::nullopt;
}

std::string own_program() {
  const auto bundle = bundle_folder();
  return bundle ? *bundle / "bin/crosstalk" : running_file();
}

}  // namespace crosstalk
