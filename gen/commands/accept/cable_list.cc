#include "gen/commands/accept/cable_list.h"

#include <boost/tokenizer.hpp>

#include <algorithm>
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

// Spreadsheets also save with semicolons or tabs.
char separator_in(std::string_view titles) {
  return std::ranges::max({',', ';', '\t'}, {},
                          [&](char each) { return std::ranges::count(titles, each); });
}

class Columns {
 public:
  explicit Columns(std::string_view line)
      : separator_(separator_in(line)), titles_(cells_of(lowercase(line), separator_)) {
    for (std::string& title : titles_) {
      std::ranges::replace(title, ' ', '_');
    }
  }

  // With a blank in place of whatever is missing.
  std::array<std::string, 4> host_nic_switch_port(std::string_view line) const {
    const std::vector<std::string> cells = cells_of(line, separator_);
    const auto under = [&](std::initializer_list<std::string_view> names) {
      const std::size_t column = std::ranges::find_first_of(titles_, names) - titles_.begin();
      return column < std::min(cells.size(), titles_.size()) ? cells[column] : "";
    };
    return {under({"host", "hostname"}), under({"nic", "interface"}), under({"switch"}),
            under({"port", "switch_port"})};
  }

 private:
  char separator_;
  std::vector<std::string> titles_;
};

}  // namespace

std::vector<ListedCable> read_cable_list(const std::string& path, std::string_view text) {
  std::optional<Columns> columns;
  std::vector<ListedCable> cables;
  std::set<std::pair<std::string, std::string>> listed;
  for (std::size_t number = 0; const std::string_view line : split(text, '\n')) {
    ++number;
    if (line.find_first_not_of(" \t\r,;") == std::string_view::npos ||
        trim(line).starts_with('#')) {
      continue;
    }
    const bool has_titles = !columns;
    columns = columns ? columns : Columns(line);
    const auto [host, nic, device, port] = columns->host_nic_switch_port(line);
    if (host.empty() || device.empty() || port.empty()) {
      fail("{}:{}: {}", printable(path), number,
           has_titles
               ? "the first line must name the columns: host,nic,switch,port"
               : "a cable needs its host, switch and port; fill them in, or remove the line");
    }
    if (!listed.emplace(lowercase(host), nic).second) {
      fail("{}:{}: {} is listed twice; give each line its own `nic`", printable(path), number,
           quote(nic.empty() ? host : fmt::format("{}/{}", host, nic)));
    }
    if (!has_titles) {
      cables.push_back({host, nic, fmt::format("{} port {}", device, port)});
    }
  }
  if (cables.empty()) {
    fail("{}: it lists no cable; write host,nic,switch,port and then a line for each",
         printable(path));
  }
  return cables;
}

}  // namespace crosstalk::accept
