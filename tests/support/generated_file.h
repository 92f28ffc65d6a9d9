#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

// The manual's reference tables and the JSON Schema are generated from the declarations in the
// code. Tests in the suite `Reference` check that the committed files are current, and
// scripts/update-docs runs those tests with UPDATE_DOCS set, which rewrites the files.

namespace crosstalk::test {

// `path` is relative to the top of the repository.
inline void expect_file_is_current(const std::string& path, const std::string& generated) {
  const std::filesystem::path file = std::filesystem::path(CROSSTALK_SOURCE_DIR) / path;
  if (std::getenv("UPDATE_DOCS") != nullptr) {
    std::ofstream(file) << generated;
  }
  std::ostringstream committed;
  committed << std::ifstream(file).rdbuf();
  EXPECT_TRUE(committed.str() == generated) << path << " is out of date; run scripts/update-docs";
}

}  // namespace crosstalk::test
