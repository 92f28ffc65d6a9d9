#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

// Reads CSV text through libcsv, one row at a time, with the line on which each row starts.

struct csv_parser;  // NOLINT(readability-identifier-naming): libcsv names it.

namespace crosstalk::scenario {

struct CsvRow {
  std::size_t line = 0;
  std::vector<std::string> cells;  // Without the spaces around them.
};

class CsvRows {
 public:
  // Lines end in "\n". The text must outlive this object.
  CsvRows(std::string_view text, char separator);

  // Skips empty rows and, unless `with_comments` is set, lines that start with #. Returns false at
  // the end of the text.
  bool next(CsvRow& row, bool with_comments = false);

 private:
  struct FreeParser {
    void operator()(csv_parser* parser) const;
  };

  void reset_parser();
  std::string_view take_line();
  bool parse_row(std::string_view first_line, CsvRow& row);

  std::string_view rest_;
  char separator_;
  std::size_t line_ = 0;
  std::unique_ptr<csv_parser, FreeParser> parser_;
};

}  // namespace crosstalk::scenario
