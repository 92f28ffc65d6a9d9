#include "gen/launch/bundle_copy.h"

#include <sys/mman.h>

#include <array>

#include "core/util/bundle.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/launch/children.h"

namespace crosstalk::launch {
namespace {

constexpr Nanos kLocalLimit = 120s;
constexpr std::size_t kHashDigits = 64;

}  // namespace

BundleCopy::BundleCopy()
    : folder_(
          bundle_folder().value_or(std::filesystem::path(own_program()).parent_path() / "bundle")) {
  if (std::error_code error; !std::filesystem::exists(folder_ / kBundleManifest, error)) {
    fail(
        "--copy: this crosstalk has no bundle to send; make one with `scripts/package bundle`, and "
        "run its bin/crosstalk");
  }
  try {
    hash_ =
        output_of(R"((cd "$1" && sha256sum "$2" && sha256sum -c "$2"))",
                  std::array<std::string, 2>{folder_, kBundleManifest}, "its check", kLocalLimit)
            .substr(0, kHashDigits);
  } catch (const Error& error) {
    fail("--copy: the bundle in {} has been changed or damaged, and {}; unpack it again",
         printable(folder_.string()), error.what());
  }
}

// The scripts are single lines, since some login shells refuse a line break within quotes.
std::string BundleCopy::definitions() const {
  return fmt::format(R"(cache=${{XDG_CACHE_HOME:-$HOME/.cache}}/crosstalk; name={0}-{1:.16}; )"
                     R"(is_whole() {{ (cd "$1/$name" && [ -x bin/crosstalk ] && )"
                     R"(echo "{1}  {2}" | sha256sum -c && sha256sum -c {2}) >/dev/null 2>&1; }}; )",
                     CROSSTALK_VERSION, hash_, kBundleManifest);
}

std::string BundleCopy::check_script() const {
  return definitions() +
         fmt::format(
             R"(is_whole "$cache" || {{ echo "{}"; exit; }}; program=$cache/$name/bin/crosstalk; )",
             kCopyNeededLine);
}

// If the rename fails, a host that shares the folder may have installed the bundle meanwhile.
std::string BundleCopy::install_script() const {
  return definitions() +
         fmt::format(
             R"(is_whole "$cache" && echo "{0}" && exit; mkdir -p "$cache" || exit; )"
             R"(find "$cache" -maxdepth 1 -name "partial.*" -mmin +60 -exec rm -rf {{}} + 2>/dev/null; )"
             R"(new=$(mktemp -d "$cache/partial.XXXXXX") || exit; )"
             R"(trap "rm -rf \"\$new\"" EXIT; trap exit HUP INT PIPE TERM; )"
             R"(mkdir "$new/$name" && errors=$(tar -xzof - -C "$new/$name" 2>&1) || )"
             R"({{ echo "cannot unpack the bundle in $cache: $errors" | head -n 1; exit; }}; )"
             R"(is_whole "$new" || {{ echo "the copy in $cache is damaged, or may not be run"; exit; }}; )"
             R"([ ! -e "$cache/$name" ] || is_whole "$cache" || rm -rf "$cache/$name"; )"
             R"({{ mv "$new/$name" "$cache" || is_whole "$cache"; }} && echo "{0}")",
             kCopiedLine);
}

std::string BundleCopy::archive_path() {
  const bool is_new = !archive_;
  if (is_new) {
    archive_ = FileDescriptor{::memfd_create("bundle", MFD_CLOEXEC)};
  }
  // A child that opens this path has a position of its own in the file.
  std::string path = fmt::format("/proc/{}/fd/{}", ::getpid(), archive_.get());
  if (is_new) {
    // Only the listed files are sent, and not the runs or keys that the user has put beside them.
    output_of(R"((cd "$1" && { echo "$3"; cut -c 67- "$3"; } | tar -czf "$2" -T -))",
              std::array<std::string, 3>{folder_, path, kBundleManifest},
              "--copy: packing the bundle", kLocalLimit);
  }
  return path;
}

}  // namespace crosstalk::launch
