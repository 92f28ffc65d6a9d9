#include "gen/scenario/workloads/matrix.h"

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <sstream>

#include "core/model/volumes.h"
#include "core/util/error.h"
#include "core/util/text.h"

namespace crosstalk::scenario {
namespace {

constexpr std::size_t kMaxMatrixRanks = 512;

Bytes parse_entry(std::string_view text) {
  const Bytes size = parse_size(text);
  if (size > kMaxCollectiveSize) {
    fail("{} is more than the limit of {}", quote(text), format_size(kMaxCollectiveSize));
  }
  return size;
}

SizeMatrix read_matrix_file(const std::string& path) {
  SizeMatrix matrix;
  const std::string text = read_text_file(path, "the matrix");
  for (std::size_t number = 1; const std::string_view line : split(text, '\n')) {
    std::string row(line.substr(0, line.find('#')));
    std::ranges::replace(row, ',', ' ');
    std::istringstream words(row);
    std::vector<Bytes> sizes;
    try {
      for (std::string word; words >> word;) {
        sizes.push_back(parse_entry(word));
      }
    } catch (const Error& error) {
      fail("{}:{}: {}", printable(path), number, error.what());
    }
    if (!sizes.empty()) {
      matrix.push_back(std::move(sizes));
    }
    ++number;
  }
  return matrix;
}

SizeMatrix matrix_from(const Node& value) {
  if (value.kind != Node::Kind::list) {
    const std::filesystem::path scenario = value.place.line > 0 ? value.place.source : "";
    return read_matrix_file(scenario.parent_path() / value.text);
  }
  SizeMatrix matrix;
  for (const Node& row : value.children) {
    std::ranges::transform(row.items(), std::back_inserter(matrix.emplace_back()),
                           [](const Node& entry) { return parse_entry(entry.text); });
  }
  return matrix;
}

void require_square(const SizeMatrix& matrix) {
  if (matrix.size() < 2 || matrix.size() > kMaxMatrixRanks) {
    fail("it has {}; write one for each of 2 to {} ranks", count_of(matrix.size(), "row"),
         kMaxMatrixRanks);
  }
  for (std::size_t row = 0; row < matrix.size(); ++row) {
    if (matrix[row].size() != matrix.size()) {
      fail("row {} has {}, but there are {} rows; write a size for each receiver", row + 1,
           count_of(matrix[row].size(), "size"), matrix.size());
    }
  }
}

}  // namespace

KeyReader into_matrix(SizeMatrix& matrix) {
  return with_node([&matrix](const Node& value, Problems& problems) {
    problems.attempt(value.place, "matrix", [&] {
      SizeMatrix read = matrix_from(value);
      require_square(read);
      matrix = std::move(read);
    });
  });
}

Bytes size_of_matrix(const SizeMatrix& matrix, Datatype datatype) {
  Bytes largest = 0;
  bool sends_to_others = matrix.empty();
  for (std::size_t row = 0; const std::vector<Bytes>& sizes : matrix) {
    for (const Bytes size : sizes) {
      if (size % element_bytes(datatype) != 0) {
        fail(
            R"(row {} has {} bytes, which is not a whole number of {} elements; set datatype = "int8")",
            row + 1, size, name_of(datatype));
      }
    }
    const Bytes sum = std::reduce(sizes.begin(), sizes.end());
    sends_to_others |= sum > sizes[row++];
    largest = std::max(largest, sum);
  }
  if (!sends_to_others) {
    fail("no rank sends anything to another; write sizes outside the diagonal");
  }
  return round_up(largest, Bytes{16});
}

}  // namespace crosstalk::scenario
