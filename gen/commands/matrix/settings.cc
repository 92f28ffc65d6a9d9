#include "gen/commands/matrix/settings.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/format/text_format.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/scenario/toml/redaction.h"

namespace crosstalk::controller {
namespace {

// The text after the name may hold a password, so no message repeats it.
NamedText split_at_equals(std::string_view flag, std::string_view text, std::string_view example) {
  const std::size_t equals = text.find('=');
  const std::string_view name = trim(text.substr(0, equals));
  if (equals == std::string_view::npos || name.empty() || trim(text.substr(equals + 1)).empty()) {
    fail("{0}: a name and a value are needed; write one such as {0} {1}", flag, example);
  }
  return {std::string(name), std::string(trim(text.substr(equals + 1)))};
}

// A comma within brackets or quotes belongs to its value.
std::vector<std::string> split_at_outer_commas(std::string_view text) {
  std::vector<std::string> values(1);
  int depth = 0;
  char open_quote = 0;
  for (const char letter : text) {
    if (open_quote != 0) {
      open_quote = letter == open_quote ? '\0' : open_quote;
    } else if (letter == '"' || letter == '\'') {
      open_quote = letter;
    } else if (letter == ',' && depth == 0) {
      values.emplace_back();
      continue;
    } else {
      depth += (letter == '[' || letter == '{' ? 1 : 0) - (letter == ']' || letter == '}' ? 1 : 0);
    }
    values.back() += letter;
  }
  return values;
}

std::vector<std::string> values_to_try(const NamedText& varied) {
  std::vector<std::string> values = split_at_outer_commas(varied.text);
  for (std::string& value : values) {
    value = std::string(trim(value));
  }
  for (const std::string& value : values) {
    if (value.empty() || std::ranges::count(values, value) > 1) {
      fail("--vary {}: a value is {}; separate different values by single commas",
           printable(varied.name), value.empty() ? "empty" : "repeated");
    }
  }
  return values;
}

std::vector<MatrixSetting> with_each_fabric(const scenario::Input& input,
                                            std::span<const std::string> fabrics) {
  std::vector<MatrixSetting> settings;
  for (const std::string& text : fabrics) {
    const NamedText fabric =
        split_at_equals("--fabric", text, "strict='ansible-playbook strict.yml'");
    if (fabric.name.find_first_of(" \t") != std::string::npos) {
      fail(
          "--fabric: the name before = has a space; begin with a short name, as in "
          "strict='COMMAND'");
    }
    if (std::ranges::count(settings, fabric.name, &MatrixSetting::name) > 0) {
      fail("--fabric: two are named {}; give each its own name", quote(fabric.name));
    }
    settings.push_back({.name = fabric.name, .fabric = fabric, .input = input});
  }
  return settings.empty() ? std::vector<MatrixSetting>{{.input = input}} : settings;
}

std::vector<MatrixSetting> with_each_value(std::span<const MatrixSetting> settings,
                                           const std::string& text) {
  const NamedText varied = split_at_equals("--vary", text, "etl.dscp=26,CS1");
  const std::vector<std::string> values = values_to_try(varied);
  for (const std::string& assignment : settings.front().input.overrides) {
    if (trim(split(assignment, '=').front()) == varied.name) {
      fail("--vary {}: another --vary or --set also gives this key; remove one of them",
           printable(varied.name));
    }
  }
  if (settings.size() * values.size() > analysis::kMaxMatrixCells) {
    fail("--vary {}: the matrix would have over {} settings; try fewer values",
         printable(varied.name), analysis::kMaxMatrixCells);
  }
  std::vector<MatrixSetting> more;
  for (const MatrixSetting& setting : settings) {
    for (const std::string& value : values) {
      MatrixSetting& added = more.emplace_back(setting);
      const std::string shown =
          scenario::redact_override(added.input.overrides.emplace_back(varied.name + "=" + value));
      added.set.push_back({varied.name, shown.substr(shown.find('=') + 1)});
      added.name += (added.name.empty() ? "" : ", ") + shown;
    }
  }
  return more;
}

}  // namespace

std::vector<MatrixSetting> matrix_settings(const scenario::Input& input,
                                           std::span<const std::string> varied,
                                           std::span<const std::string> fabrics) {
  std::vector<MatrixSetting> settings = with_each_fabric(input, fabrics);
  for (const std::string& text : varied) {
    settings = with_each_value(settings, text);
  }
  if (settings.size() < 2 || settings.size() > analysis::kMaxMatrixCells) {
    fail("a matrix needs 2 to {} settings; give --vary KEY=A,B, or --fabric NAME=COMMAND twice",
         analysis::kMaxMatrixCells);
  }
  for (MatrixSetting& setting : settings) {
    setting.plan = scenario::resolve(setting.input);
  }
  return settings;
}

std::vector<Host> hosts_of(std::span<const MatrixSetting> settings) {
  std::vector<Host> hosts = settings.front().plan.hosts;
  for (const MatrixSetting& setting : settings) {
    for (const Host& host :
         setting.plan.hosts == hosts ? std::span<const Host>{} : setting.plan.hosts) {
      if (std::ranges::count(hosts, host.name, &Host::name) == 0) {
        hosts.push_back(host);
      }
    }
  }
  return hosts;
}

std::vector<MatrixStep> interleaved_steps(std::span<const MatrixSetting> settings) {
  std::vector<MatrixStep> steps;
  for (std::uint32_t round = 0;; ++round) {
    const std::size_t before = steps.size();
    for (std::size_t place = 0; place < settings.size(); ++place) {
      const std::size_t setting = round % 2 == 0 ? place : settings.size() - 1 - place;
      if (round < settings[setting].plan.timing.rounds) {
        steps.push_back({setting, round});
      }
    }
    if (steps.size() == before) {
      return steps;
    }
  }
}

std::string matrix_forecast(std::span<const MatrixSetting> settings,
                            std::span<const MatrixStep> steps) {
  // These allow for connecting before each round, and for the last samples of each phase.
  constexpr Nanos kTimeToConnect = 2s;
  constexpr Nanos kTimeAfterPhase = 1s;
  Nanos load{};
  Nanos overhead{};
  std::size_t commands = 0;
  std::optional<NamedText> fabric;
  for (const MatrixStep& step : steps) {
    const MatrixSetting& setting = settings[step.setting];
    const Timing& timing = setting.plan.timing;
    const std::int64_t phases = std::ssize(phases_of(setting.plan)) / timing.rounds;
    load += phases * (timing.warmup + timing.phase);
    overhead += kTimeToConnect + phases * kTimeAfterPhase;
    commands += std::exchange(fabric, setting.fabric) != setting.fabric ? 1 : 0;
  }
  return analysis::paragraph(
      fmt::format("The matrix has {}, with {} to run in turn. That will take about {}, of which {} "
                  "is load{}.",
                  count_of(settings.size(), "setting"), count_of(steps.size(), "round"),
                  format_duration(load + overhead), format_duration(load),
                  commands > 0
                      ? fmt::format(", plus the time of {}", count_of(commands, "fabric command"))
                      : ""),
      0);
}

}  // namespace crosstalk::controller
