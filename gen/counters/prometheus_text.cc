#include "gen/counters/prometheus_text.h"

#include <cctype>
#include <charconv>
#include <string>
#include <utility>

#include "core/util/text.h"

namespace crosstalk::counters {
namespace {

// Consumes a series, `name{label="value",...}`, from the start of a line.
class SeriesReader {
 public:
  explicit SeriesReader(std::string_view text) : rest_(trim(text)) {}

  std::string_view take_name() {
    std::size_t size = 0;
    while (size < rest_.size()) {
      if (rest_.substr(size).starts_with(kPriorityPlaceholder)) {
        size += kPriorityPlaceholder.size();
      } else if (rest_.substr(size).starts_with(kPortPlaceholder)) {
        size += kPortPlaceholder.size();
      } else if (const char letter = rest_[size];
                 std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' ||
                 letter == ':') {
        ++size;
      } else {
        break;
      }
    }
    const std::string_view name = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return name;
  }

  std::optional<std::vector<NamedText>> take_labels() {
    std::vector<NamedText> labels;
    if (!take('{')) {
      return labels;
    }
    while (!take('}')) {
      const std::string_view name = take_name();
      const auto value = !name.empty() && take('=') && take('"') ? take_quoted() : std::nullopt;
      if (!value) {
        return std::nullopt;
      }
      labels.push_back({std::string(name), *value});
      take(',');
    }
    return labels;
  }

  std::string_view rest() const { return trim(rest_); }

 private:
  bool take(char wanted) {
    rest_ = trim(rest_);
    const bool found = rest_.starts_with(wanted);
    rest_.remove_prefix(found ? 1 : 0);
    return found;
  }

  std::optional<std::string> take_quoted() {
    std::string value;
    for (std::size_t index = 0; index < rest_.size(); ++index) {
      if (rest_[index] == '"') {
        rest_.remove_prefix(index + 1);
        return value;
      }
      const bool escaped = rest_[index] == '\\' && index + 1 < rest_.size();
      index += escaped ? 1 : 0;
      value += escaped && rest_[index] == 'n' ? '\n' : rest_[index];
    }
    return std::nullopt;
  }

  std::string_view rest_;
};

// Prometheus' timestamps count milliseconds, and OpenMetrics' count seconds. Today's dates are far
// apart in the two units.
std::optional<Nanos> parse_timestamp(std::string_view text) {
  constexpr double kMaxSeconds = 9e9;
  double value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  const double seconds = value < kMaxSeconds ? value : value / 1000;
  return seconds > 0 && seconds < kMaxSeconds ? std::optional(from_seconds(seconds)) : std::nullopt;
}

}  // namespace

std::optional<MetricSelector> parse_selector(std::string_view text) {
  SeriesReader reader(text);
  const std::string_view name = reader.take_name();
  auto labels = reader.take_labels();
  if (name.empty() || !labels || !reader.rest().empty()) {
    return std::nullopt;
  }
  return MetricSelector{name, std::move(*labels)};
}

std::optional<MetricSample> parse_sample(std::string_view line) {
  SeriesReader reader(line);
  MetricSample sample{reader.take_name()};
  auto labels = reader.take_labels();
  // A timestamp or an exemplar may follow.
  std::string_view number = reader.rest().substr(0, reader.rest().find_first_of(" \t"));
  sample.timestamp = parse_timestamp(trim(reader.rest().substr(number.size())));
  number.remove_prefix(number.starts_with('+') ? 1 : 0);
  // For a long double, libstdc++'s from_chars reads until a NUL, so the text must be copied.
  const std::string terminated(number);
  const char* const last = terminated.c_str() + terminated.size();
  const auto [end, error] = std::from_chars(terminated.c_str(), last, sample.value);
  if (sample.name.empty() || !labels || error != std::errc{} || end != last) {
    return std::nullopt;
  }
  sample.labels = std::move(*labels);
  return sample;
}

}  // namespace crosstalk::counters
