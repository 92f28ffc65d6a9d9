#pragma once

#include "gen/import/record.h"

// The table of the formats that can be imported. To add one, write a source file in this folder
// with a function that returns its Format, and add that to the table in formats.cc.

namespace crosstalk::records {

struct Format {
  RecordFormat name{};
  std::string_view title;
  bool (*recognises)(std::string_view head) = nullptr;
  std::unique_ptr<RecordReader> (*make_reader)() = nullptr;
};

template <typename Reader>
std::unique_ptr<RecordReader> new_reader() {
  return std::make_unique<Reader>();
}

Format spark_format();
Format kineto_format();
Format nccl_format();
Format inspector_format();
Format chakra_format();

const Format& format_named(RecordFormat name);

// Gathers files of any format into one record: a Spark job, a training job, or one of each.
class RecordBuilder {
 public:
  // A file of no known format is refused if the user named it, and otherwise left out.
  void add(InputFile& file, bool is_named);
  // Throws if no file had a known format.
  Record finish(const RecordHints& hints, std::vector<std::string> warnings);

 private:
  Record record_;
  std::map<RecordFormat, std::unique_ptr<RecordReader>> readers_;
  std::vector<std::string> left_out_;
  std::string first_reason_;
};

}  // namespace crosstalk::records
