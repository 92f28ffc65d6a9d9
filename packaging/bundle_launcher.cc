// A bundle's bin/crosstalk. It is linked statically, and starts the real program with the bundle's
// own loader and libraries. It uses the loader's flags, and no environment variable, so that ssh
// and the other programs that crosstalk starts keep the host's libraries.

#include <sys/auxv.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <string>
#include <vector>

namespace {

namespace fs = std::filesystem;

// libibverbs looks for the host's providers only if none that is already loaded accepts a device.
std::string verbs_providers_in(const fs::path& libraries) {
  std::string names;
  for (const auto& file : fs::directory_iterator(libraries)) {
    if (const std::string name = file.path().filename(); name.find("-rdmav") != std::string::npos) {
      names += name + ":";
    }
  }
  return names;
}

void start_program(int count, char** arguments) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel passes this path as a number.
  const auto* own_path = reinterpret_cast<const char*>(::getauxval(AT_EXECFN));
  const fs::path libraries = fs::canonical(own_path).parent_path().parent_path() / "lib";
  // The loader is started through a link named crosstalk, which is the name that `ps` then shows.
  std::vector<std::string> words{
      libraries / "crosstalk",       "--library-path", "$ORIGIN",    "--preload",
      verbs_providers_in(libraries), "--argv0",        arguments[0], libraries / "program"};
  words.insert(words.end(), arguments + 1, arguments + count);
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) {
    pointers.push_back(word.data());
  }
  pointers.push_back(nullptr);
  ::execv(pointers.front(), pointers.data());
  throw fs::filesystem_error("cannot run", words.front(), {errno, std::generic_category()});
}

}  // namespace

int main(int count, char** arguments) {
  try {
    start_program(count, arguments);
  } catch (const std::exception& error) {
    (void)std::fprintf(stderr, "error: %s; unpack the whole bundle again\n", error.what());
  }
  return 2;
}
