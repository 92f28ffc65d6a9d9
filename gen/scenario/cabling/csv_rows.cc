#include "gen/scenario/cabling/csv_rows.h"

#include <boost/tokenizer.hpp>
#include <csv.h>

#include <algorithm>

#include "core/util/text.h"

namespace crosstalk::scenario {
namespace {

struct RowInProgress {
  CsvRow& row;
  bool is_complete = false;
};

void append_cell(CsvRow& row, std::string_view text) {
  constexpr std::size_t kMaxColumns = 1024;
  constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
  text = trim(text);
  while (text.starts_with(kNoBreakSpace)) {
    text = trim(text.substr(kNoBreakSpace.size()));
  }
  while (text.ends_with(kNoBreakSpace)) {
    text = trim(text.substr(0, text.size() - kNoBreakSpace.size()));
  }
  if (row.cells.size() < kMaxColumns) {
    row.cells.emplace_back(text);
  }
}

void on_csv_cell(void* text, std::size_t size, void* progress) {
  append_cell(static_cast<RowInProgress*>(progress)->row, {static_cast<const char*>(text), size});
}

void on_csv_row(int /*terminator*/, void* progress) {
  static_cast<RowInProgress*>(progress)->is_complete = true;
}

// A typed line may have stray quotes, as in `"new" cable`, which is not valid CSV. libcsv's lenient
// mode would take the following lines for a part of that cell, and so lose their cables.
void split_typed_line(std::string_view line, char separator, CsvRow& row) {
  using Separator = boost::escaped_list_separator<char>;
  const std::string text(line);
  row.cells.clear();
  for (const std::string& cell :
       boost::tokenizer<Separator>(text, Separator("", {separator}, "\""))) {
    append_cell(row, cell);
  }
}

}  // namespace

void CsvRows::FreeParser::operator()(csv_parser* parser) const {
  csv_free(parser);
  delete parser;
}

CsvRows::CsvRows(std::string_view text, char separator) : rest_(text), separator_(separator) {
  reset_parser();
}

void CsvRows::reset_parser() {
  constexpr std::size_t kBufferStep = 65'536;
  parser_.reset(new csv_parser{});
  csv_init(parser_.get(), CSV_STRICT);
  csv_set_delim(parser_.get(), static_cast<unsigned char>(separator_));
  csv_set_blk_size(parser_.get(), kBufferStep);
}

std::string_view CsvRows::take_line() {
  const std::string_view line = rest_.substr(0, rest_.find('\n'));
  rest_.remove_prefix(std::min(rest_.size(), line.size() + 1));
  ++line_;
  return line;
}

// Takes more lines while a quoted cell is open. Returns false if the row is not valid CSV.
bool CsvRows::parse_row(std::string_view first_line, CsvRow& row) {
  RowInProgress progress{row};
  const auto feed = [&](std::string_view text) {
    return csv_parse(parser_.get(), text.data(), text.size(), on_csv_cell, on_csv_row, &progress) ==
           text.size();
  };
  row.cells.clear();
  bool is_valid = feed(first_line) && feed("\n");
  while (is_valid && !progress.is_complete) {
    is_valid = !rest_.empty() && feed(take_line()) && feed("\n");
  }
  return is_valid;
}

bool CsvRows::next(CsvRow& row, bool with_comments) {
  while (!rest_.empty()) {
    const std::string_view line = take_line();
    if (line.find_first_not_of(" \t,;") == std::string_view::npos ||
        (!with_comments && trim(line).starts_with('#'))) {
      continue;
    }
    row.line = line_;
    if (const std::string_view after_line = rest_; !parse_row(line, row)) {
      rest_ = after_line;
      line_ = row.line;
      reset_parser();
      split_typed_line(line, separator_, row);
    }
    if (!std::ranges::all_of(row.cells, &std::string::empty)) {
      return true;
    }
  }
  return false;
}

}  // namespace crosstalk::scenario
