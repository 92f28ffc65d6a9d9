#include "analysis/report/export/json_documents.h"

#include "core/util/error.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

// A stage is not a record, because it holds the list of its results.
bool is_record(const Json& element) { return element.is_object() && !element.contains("results"); }

void append_indented(const Json& json, std::size_t indent, std::string& text) {
  if (!json.is_structured() || json.empty()) {
    text += compact_json(json);
    return;
  }
  text += json.is_object() ? '{' : '[';
  for (auto item = json.begin(); item != json.end(); ++item) {
    text += item == json.begin() ? "\n" : ",\n";
    text.append(indent + 2, ' ');
    if (json.is_object()) {
      text += compact_json(Json(item.key())) + ": ";
    }
    if (json.is_array() && is_record(*item)) {
      text += compact_json(*item);
    } else {
      append_indented(*item, indent + 2, text);
    }
  }
  text += '\n';
  text.append(indent, ' ');
  text += json.is_object() ? '}' : ']';
}

}  // namespace

std::string dump_with_one_line_records(const Json& json) {
  std::string text;
  append_indented(json, 0, text);
  text += '\n';
  return text;
}

void read_document(std::string_view text, const std::string& path,
                   const std::function<void(const Json&)>& read) {
  std::string cause;
  try {
    const Json json = Json::parse(text);
    if (const int schema = json.at("schema").get<int>(); schema > kSchema) {
      fail("{} has schema {}, and this crosstalk reads up to {}; upgrade it", printable(path),
           schema, kSchema);
    }
    read(json);
    return;
  } catch (const Json::exception& error) {
    cause = error.what();
  } catch (const std::out_of_range& error) {
    cause = error.what();
  }
  fail("{} is damaged ({}); use another copy", printable(path), printable(cause));
}

std::string text_in(const Json& json, const char* key) {
  return json.at(key).is_null() ? "" : json.at(key).get<std::string>();
}

std::optional<double> number_in(const Json& json, const char* key) {
  return json.at(key).is_null() ? std::nullopt : std::optional(json.at(key).get<double>());
}

std::optional<BitRate> rate_in(const Json& json, const char* key) {
  const std::optional<double> number = number_in(json, key);
  return number ? std::optional(BitRate{*number}) : std::nullopt;
}

Json rate_or_null(const std::optional<BitRate>& rate) {
  return rate ? Json(rate->per_second) : Json();
}

std::int64_t integer_in(const Json& json, const char* key, std::int64_t maximum) {
  const Json& value = json.at(key);
  const std::int64_t number = value.is_number_integer() ? value.get<std::int64_t>() : -1;
  if (number < 0 || number > maximum) {
    throw std::out_of_range(std::string("an invalid ") + key);
  }
  return number;
}

Dscp dscp_in(const Json& json, const char* key) {
  constexpr int kLargestDscp = 63;
  return static_cast<Dscp>(integer_in(json, key, kLargestDscp));
}

bool has_value(const Json& json, const char* key) {
  return json.contains(key) && !json.at(key).is_null();
}

}  // namespace crosstalk::analysis
