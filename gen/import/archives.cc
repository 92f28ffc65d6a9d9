#include "gen/import/archives.h"

#include <archive.h>
#include <archive_entry.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <set>

#include "core/util/error.h"
#include "core/util/owned.h"
#include "core/util/text.h"

namespace crosstalk::records {
namespace {

namespace fs = std::filesystem;
using FileUser = std::function<void(InputFile&, bool)>;

constexpr std::size_t kMaxFiles = 100'000;
constexpr std::size_t kBlockBytes = 64 * kKiB;

// Reads a file through libarchive. Only its built-in filters are enabled, so no program is started.
class ArchiveReader {
 public:
  ArchiveReader() {
    for (const auto enable : {archive_read_support_filter_gzip, archive_read_support_filter_bzip2,
                              archive_read_support_filter_xz, archive_read_support_filter_zstd,
                              archive_read_support_filter_lz4, archive_read_support_format_tar,
                              archive_read_support_format_zip, archive_read_support_format_raw,
                              archive_read_support_format_empty}) {
      enable(archive_.get());
    }
  }

  void open(const std::string& path) {
    check(archive_read_open_filename(archive_.get(), path.c_str(), kBlockBytes));
  }
  // `file` must outlive this object.
  void open(InputFile& file) {
    const auto read = [](archive* /*reader*/, void* source, const void** data) -> la_ssize_t {
      try {
        const std::string_view block = static_cast<InputFile*>(source)->next_block();
        *data = block.data();
        return std::ssize(block);
      } catch (const Error&) {
        return -1;
      }
    };
    check(archive_read_open(archive_.get(), &file, nullptr, read, nullptr));
  }

  // Returns the next regular file's name within the archive, which is empty if there is no archive.
  std::optional<std::string> next_entry() {
    for (archive_entry* entry = nullptr; damage_.empty();) {
      const int status = archive_read_next_header(archive_.get(), &entry);
      if (status == ARCHIVE_EOF || !check(status)) {
        break;
      }
      if (archive_format(archive_.get()) == ARCHIVE_FORMAT_RAW) {
        return "";
      }
      if (const char* name = archive_entry_pathname(entry);
          archive_entry_filetype(entry) == AE_IFREG) {
        return name != nullptr ? name : "?";
      }
    }
    return std::nullopt;
  }

  std::string_view next_block() {
    const la_ssize_t size =
        damage_.empty() ? archive_read_data(archive_.get(), block_.data(), block_.size()) : 0;
    check(size < 0 ? ARCHIVE_FATAL : ARCHIVE_OK);
    return {block_.data(), static_cast<std::size_t>(std::max<la_ssize_t>(size, 0))};
  }

  const std::string& damage() const { return damage_; }

 private:
  bool check(int status) {
    if (status < ARCHIVE_WARN) {
      const char* reason = archive_error_string(archive_.get());
      damage_ = printable(reason != nullptr ? reason : "it cannot be read");
    }
    return status >= ARCHIVE_WARN;
  }

  Owned<archive, archive_read_free> archive_{archive_read_new()};
  std::vector<char> block_ = std::vector<char>(kBlockBytes);
  std::string damage_;
};

class FileWalker {
 public:
  explicit FileWalker(const FileUser& use) : use_(use) {}

  void walk(const std::string& path) {
    std::error_code error;
    if (!fs::is_directory(path, error)) {
      read(path, true);
      return;
    }
    std::vector<std::string> paths;
    for (fs::recursive_directory_iterator entry(path, error), end; !error && entry != end;
         entry.increment(error)) {
      if (std::error_code ignored; entry->is_regular_file(ignored)) {
        paths.push_back(entry->path());
        count_file();
      }
    }
    if (error) {
      fail("cannot read the folder {}: {}", printable(path), error.message());
    }
    // A rolling log's parts are numbered without leading zeros.
    std::ranges::sort(paths, [](const std::string& one, const std::string& other) {
      return ::strverscmp(one.c_str(), other.c_str()) < 0;
    });
    for (const std::string& each : paths) {
      read(each, false);
    }
  }

  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  void count_file() {
    if (++files_ > kMaxFiles) {
      fail("there are over {} files; name only those of one job", kMaxFiles);
    }
  }

  void read(const std::string& path, bool is_named) {
    if (::access(path.c_str(), R_OK) != 0) {
      fail("cannot read {}: {}; check its path and permissions", printable(path), errno_text());
    }
    if (std::error_code error;
        !seen_.insert(fs::weakly_canonical(path, error).string() + (error ? path : "")).second) {
      return;  // It would be counted twice.
    }
    ArchiveReader archive;
    archive.open(path);
    while (const auto entry = archive.next_entry()) {
      InputFile file(entry->empty() ? path : path + "/" + *entry,
                     [&] { return archive.next_block(); });
      if (entry->empty()) {
        offer(file, is_named);
        continue;
      }
      // A file within an archive may itself be compressed.
      count_file();
      ArchiveReader inner;
      inner.open(file);
      if (inner.next_entry() == "") {
        InputFile plain(file.name(), [&] { return inner.next_block(); });
        offer(plain, false);
      }
      note_damage(file.name(), inner);
    }
    note_damage(path, archive);
  }

  void offer(InputFile& file, bool is_named) const {
    try {
      if (!file.head().empty()) {
        use_(file, is_named);
      }
    } catch (const Error& error) {
      fail("{}: {}", printable(file.name()), error.what());
    }
  }

  void note_damage(const std::string& name, const ArchiveReader& archive) {
    if (!archive.damage().empty()) {
      warnings_.push_back(
          fmt::format("{} is cut short or damaged ({}), so only the part before that was read.",
                      printable(name), archive.damage()));
    }
  }

  const FileUser& use_;
  std::set<std::string> seen_;
  std::size_t files_ = 0;
  std::vector<std::string> warnings_;
};

}  // namespace

std::vector<std::string> for_each_file(std::span<const std::string> paths, const FileUser& use) {
  FileWalker walker(use);
  for (const std::string& path : paths) {
    walker.walk(path);
  }
  return walker.warnings();
}

}  // namespace crosstalk::records
