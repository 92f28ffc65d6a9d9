#include "gen/import/json_stream.h"

#include <yajl/yajl_parse.h>

#include <charconv>
#include <exception>
#include <vector>

#include "core/util/error.h"
#include "core/util/owned.h"

namespace crosstalk::records {
namespace {

constexpr std::uint64_t kMaxNumber = std::uint64_t{1} << 62;
// No key that a reader looks for is this long.
constexpr std::size_t kMaxKeyBytes = 256;

class JsonParser : NonMovable {
 public:
  explicit JsonParser(JsonHandler& handler) : handler_(handler) {
    yajl_config(parser_.get(), yajl_dont_validate_strings, 1);
  }

  bool parse(std::string_view block) {
    if (bytes_without_event_ > kMaxItemBytes) {
      fail("a JSON value is longer than the limit of {}; check that the file is the right one",
           format_size(kMaxItemBytes));
    }
    bytes_without_event_ += block.size();
    return succeeded(yajl_parse(parser_.get(), reinterpret_cast<const unsigned char*>(block.data()),
                                block.size()));
  }
  bool finish() { return succeeded(yajl_complete_parse(parser_.get())); }

 private:
  static std::string_view text_of(const void* data, std::size_t size) {
    return {static_cast<const char*>(data), size};
  }

  // An exception must not pass through the C library.
  template <auto Method, typename... Arguments>
  static int call(void* context, Arguments... arguments) {
    auto& self = *static_cast<JsonParser*>(context);
    self.bytes_without_event_ = 0;
    try {
      (self.*Method)(arguments...);
      return 1;
    } catch (...) {
      self.error_ = std::current_exception();
      return 0;
    }
  }

  void on_null() {}
  void on_boolean(int value) { handler_.on_value(path_, value != 0 ? "1" : "0"); }
  void on_number(const char* text, std::size_t size) { handler_.on_value(path_, {text, size}); }
  void on_string(const unsigned char* text, std::size_t size) {
    handler_.on_value(path_, text_of(text, size));
  }
  void on_key(const unsigned char* text, std::size_t size) {
    path_.resize(starts_.back());
    (path_ += '/') += text_of(text, std::min(size, kMaxKeyBytes));
  }
  void on_object() {
    if (starts_.size() == kMaxJsonDepth) {
      fail(
          "its JSON is nested more deeply than the limit of {} levels; check that the file is the "
          "right one",
          kMaxJsonDepth);
    }
    starts_.push_back(path_.size());
  }
  void on_list() {
    on_object();
    path_ += "/#";
  }
  void on_end() {
    path_.resize(starts_.back());
    starts_.pop_back();
    handler_.on_end(path_);
  }

  bool succeeded(yajl_status status) const {
    if (error_) {
      std::rethrow_exception(error_);
    }
    return status == yajl_status_ok;
  }

  static const yajl_callbacks& callbacks() {
    static const yajl_callbacks all{.yajl_null = call<&JsonParser::on_null>,
                                    .yajl_boolean = call<&JsonParser::on_boolean>,
                                    .yajl_number = call<&JsonParser::on_number>,
                                    .yajl_string = call<&JsonParser::on_string>,
                                    .yajl_start_map = call<&JsonParser::on_object>,
                                    .yajl_map_key = call<&JsonParser::on_key>,
                                    .yajl_end_map = call<&JsonParser::on_end>,
                                    .yajl_start_array = call<&JsonParser::on_list>,
                                    .yajl_end_array = call<&JsonParser::on_end>};
    return all;
  }

  JsonHandler& handler_;
  Owned<yajl_handle_t, yajl_free> parser_{yajl_alloc(&callbacks(), nullptr, this)};
  std::string path_;
  std::vector<std::size_t> starts_;  // The length of the path of each open object or list.
  Bytes bytes_without_event_ = 0;
  std::exception_ptr error_;
};

template <typename Number>
std::optional<Number> number_from(std::string_view text) {
  Number value{};
  const char* const last = std::to_address(text.end());
  const auto [end, error] = std::from_chars(std::to_address(text.begin()), last, value);
  return error == std::errc{} && end == last && value >= Number{} && value <= Number{kMaxNumber}
             ? std::optional(value)
             : std::nullopt;
}

}  // namespace

bool read_json(std::string_view text, JsonHandler& handler) {
  JsonParser parser(handler);
  return parser.parse(text) && parser.finish();
}

bool read_json(InputFile& file, JsonHandler& handler) {
  JsonParser parser(handler);
  for (std::string_view block = file.next_block(); !block.empty(); block = file.next_block()) {
    if (!parser.parse(block)) {
      return false;
    }
  }
  return parser.finish();
}

std::optional<std::uint64_t> whole_number(std::string_view text) {
  return number_from<std::uint64_t>(text);
}

std::optional<double> real_number(std::string_view text) { return number_from<double>(text); }

}  // namespace crosstalk::records
