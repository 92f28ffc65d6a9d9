#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "core/util/file_descriptor.h"

// `--copy`: the bundle that is sent, and the shell code that checks and installs it on a host.
//
// A host keeps it in the user's cache, in a folder named after the hash of its manifest. Every
// file is checked before each launch. A copy is unpacked beside that folder, checked and renamed,
// so hosts that share a home folder never see half of one.

namespace crosstalk::launch {

inline constexpr std::string_view kCopyNeededLine = "crosstalk: the bundle is needed";
inline constexpr std::string_view kCopiedLine = "crosstalk: the bundle is installed";

class BundleCopy {
 public:
  // Uses the bundle that this program runs from, or else the folder "bundle" beside the program.
  // Throws if there is neither, or if it is damaged.
  BundleCopy();

  // Sets $program, or else prints kCopyNeededLine and exits.
  std::string check_script() const;
  // Reads the archive from standard input. It prints kCopiedLine if it succeeds.
  std::string install_script() const;
  // A path from which a child can read the archive, which is made at the first call.
  std::string archive_path();

 private:
  std::string definitions() const;

  std::filesystem::path folder_;
  std::string hash_;
  FileDescriptor archive_;
};

}  // namespace crosstalk::launch
