#pragma once

#include <string>
#include <vector>

// A table of text cells. The terminal prints it with text(), and pages render its rows as HTML.

namespace crosstalk::analysis {

class Table {
 public:
  // The first `left_columns` are aligned left, and the rest right.
  explicit Table(std::size_t left_columns) : left_columns_(left_columns) {}

  void add_row(std::vector<std::string> cells) { rows_.push_back(std::move(cells)); }
  // Returns the rows in aligned columns, indented by two spaces.
  std::string text() const;

  const std::vector<std::vector<std::string>>& rows() const { return rows_; }
  std::size_t left_columns() const { return left_columns_; }

 private:
  std::size_t left_columns_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace crosstalk::analysis
