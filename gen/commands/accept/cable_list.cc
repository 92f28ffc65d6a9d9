#include "gen/commands/accept/cable_list.h"

#include <boost/tokenizer.hpp>

#include <algorithm>
#include <array>
#include <optional>
#include <set>

#include "core/util/error.h"
#include "core/util/text.h"

namespace crosstalk::accept {
namespace {

std::vector<std::string> cells_of(std::string_view line, char separator) {
  using Separator = boost::escaped_list_separator<char>;
  const std::string text(line);
  std::vector<std::string> cells;
  for (const std::string& cell :
       boost::tokenizer<Separator>(text, Separator("", {separator}, "\""))) {
    cells.emplace_back(trim(cell));
  }
  return cells;
}

// Spreadsheets may separate cells with semicolons or tabs, so this picks the most frequent.
char separator_in(std::string_view header) {
  return std::ranges::max({',', ';', '\t'}, {},
                          [&](char each) { return std::ranges::count(header, each); });
}

class CableColumns {
 public:
  explicit CableColumns(std::string_view line)
      : separator_(separator_in(line)), column_names_(cells_of(lowercase(line), separator_)) {
    for (std::string& name : column_names_) {
      std::ranges::replace(name, ' ', '_');
    }
  }

  // A missing cell is returned as an empty string.
  std::array<std::string, 4> host_nic_switch_port(std::string_view line) const {
    const std::vector<std::string> cells = cells_of(line, separator_);
    const auto cell_under = [&](std::initializer_list<std::string_view> names) {
      const std::size_t column =
          std::ranges::find_first_of(column_names_, names) - column_names_.begin();
      return column < std::min(cells.size(), column_names_.size()) ? cells[column] : "";
    };
    return {cell_under({"host", "hostname"}), cell_under({"nic", "interface"}),
            cell_under({"switch"}), cell_under({"port", "switch_port"})};
  }

 private:
  char separator_;
  std::vector<std::string> column_names_;
};

}  // namespace

std::vector<ListedCable> read_cable_list(const std::string& path, std::string_view text) {
  std::optional<CableColumns> columns;
  std::vector<ListedCable> cables;
  std::set<std::pair<std::string, std::string>> listed;
  for (std::size_t number = 0; const std::string_view line : split(text, '\n')) {
    ++number;
    if (line.find_first_not_of(" \t\r,;") == std::string_view::npos ||
        trim(line).starts_with('#')) {
      continue;
    }
    const bool is_header = !columns;
    columns = columns ? columns : CableColumns(line);
    const auto [host, nic, device, port] = columns->host_nic_switch_port(line);
    if (host.empty() || device.empty() || port.empty()) {
      fail("{}:{}: {}", printable(path), number,
           is_header ? "the first line must name the columns: host,nic,switch,port"
                     : "a cable needs its host, switch and port; fill them in, or remove the line");
    }
    if (!listed.emplace(lowercase(host), nic).second) {
      fail("{}:{}: {} is listed twice; give each line its own `nic`", printable(path), number,
           quote(nic.empty() ? host : fmt::format("{}/{}", host, nic)));
    }
    if (!is_header) {
      cables.push_back({host, nic, fmt::format("{} port {}", device, port)});
    }
  }
  if (cables.empty()) {
    fail(
        "{}: the file lists no cables; write the header host,nic,switch,port and then one line for "
        "each cable",
        printable(path));
  }
  return cables;
}

}  // namespace crosstalk::accept
