#include "gen/scenario/cabling/csv_cables.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "gen/scenario/cabling/csv_columns.h"
#include "gen/scenario/cabling/csv_rows.h"
#include "gen/scenario/cabling/names.h"

namespace crosstalk::scenario {
namespace {

struct CableTable {
  CsvRow header;
  CableColumns columns;
  CsvRows rows;  // The rows that follow the header.
};

std::optional<CableTable> find_table(const std::string& path, std::string_view text, char separator,
                                     bool with_comments) {
  constexpr int kMaxTitleRows = 100;
  CsvRows rows(text, separator);
  CsvRow row;
  for (int titles = 0; titles <= kMaxTitleRows && rows.next(row, with_comments); ++titles) {
    if (const std::optional<CableColumns> columns = recognise_header(path, row)) {
      return CableTable{std::move(row), *columns, std::move(rows)};
    }
  }
  return std::nullopt;
}

CableTable open_table(const std::string& path, std::string_view text) {
  constexpr std::string_view kSeparatorLine = "sep=";
  std::string separators = ",;\t|";
  if (text.starts_with(kSeparatorLine)) {
    separators.insert(0, text.substr(kSeparatorLine.size(), 1));
  }
  // A line that starts with # is the header only if no other is, as in "#,Host,Switch,Port".
  for (const bool with_comments : {false, true}) {
    for (const char separator : separators) {
      if (std::optional<CableTable> table = find_table(path, text, separator, with_comments)) {
        return std::move(*table);
      }
    }
  }
  CsvRow first;
  CsvRows(text, ',').next(first);
  fail(
      "{}:{}: the first line must name the columns, though a title may come before it; write "
      "host,nic,switch,port, or give NetBox's cable export or PTM's topology.dot",
      printable(path), std::max<std::size_t>(first.line, 1));
}

std::string cell_at(const CsvRow& row, std::size_t column) {
  return column < row.cells.size() ? row.cells[column] : "";
}

ListedCable cable_in(const CsvRow& row, const CableColumns& columns) {
  ListedCable cable{.line = row.line,
                    .in_service = status_is_in_service(cell_at(row, columns.status)),
                    .carries_data = type_carries_data(cell_at(row, columns.type)),
                    .in_host_columns = columns.form == CableColumns::Form::host_and_switch};
  for (std::size_t side = 0; side < 2; ++side) {
    const EndColumns& end = columns.ends[side];
    const std::string port_type = cell_at(row, end.port_type);
    cable.ends[side] = {cell_at(row, end.device), cell_at(row, end.port),
                        type_is_patch_panel(port_type) ? DeviceRole::patch_panel
                                                       : role_named_by(cell_at(row, end.role))};
    cable.carries_data = cable.carries_data && type_carries_data(port_type);
  }
  return cable;
}

// NetBox joins the devices of one end with commas, and its ports too, each in no fixed order.
// Returns nothing if the ports cannot be paired with the devices.
std::vector<ListedEnd> terminations_of(const ListedEnd& end) {
  const std::vector<std::string_view> devices = split(end.device, ',');
  const std::vector<std::string_view> ports = split(end.port, ',');
  std::vector<ListedEnd> ends;
  if (devices.size() == 1) {
    for (const std::string_view port : ports) {
      ends.push_back({end.device, std::string(trim(port)), end.role});
    }
  } else if (std::ranges::count(ports, ports.front()) == std::ssize(ports)) {
    for (const std::string_view device : devices) {
      ends.push_back({std::string(trim(device)), std::string(trim(ports.front())), end.role});
    }
  }
  return ends;
}

void append_legs(const std::string& path, ListedCable cable, std::vector<ListedCable>& cables) {
  const std::vector<ListedEnd> near_ends = terminations_of(cable.ends[0]);
  const std::vector<ListedEnd> far_ends = terminations_of(cable.ends[1]);
  if (std::min(near_ends.size(), far_ends.size()) != 1) {
    fail(
        "{}:{}: this cable has several terminations, and the export does not show which are "
        "joined; write one line for each pair of ports, or remove the line",
        printable(path), cable.line);
  }
  cable.is_breakout = near_ends.size() + far_ends.size() > 2;
  for (const ListedEnd& near_end : near_ends) {
    for (const ListedEnd& far_end : far_ends) {
      cable.ends = {near_end, far_end};
      cables.push_back(cable);
    }
  }
}

void append_cable(const std::string& path, const CsvRow& row, const CableColumns& columns,
                  std::vector<ListedCable>& cables) {
  ListedCable cable = cable_in(row, columns);
  const auto& [one, other] = cable.ends;
  const bool is_export = columns.form == CableColumns::Form::netbox_export;
  const bool is_used = cable.in_service && cable.carries_data;
  if (one.device.empty() || other.device.empty() || (cable.in_host_columns && other.port.empty())) {
    // NetBox names no device for a circuit, a power feed or a loose end.
    if (is_used && !is_export) {
      fail("{}:{}: a cable needs {}; fill them in, or remove the line", printable(path), row.line,
           cable.in_host_columns ? "its host, switch and port" : "the devices at both ends");
    }
  } else if (is_export && is_used && !one.port.empty() && !other.port.empty()) {
    append_legs(path, std::move(cable), cables);
  } else {
    cables.push_back(std::move(cable));
  }
}

}  // namespace

std::vector<ListedCable> read_csv_cables(const std::string& path, std::string_view text) {
  CableTable table = open_table(path, text);
  std::vector<ListedCable> cables;
  for (CsvRow row; table.rows.next(row);) {
    // Lists that were joined into one file repeat the header.
    if (row.cells != table.header.cells) {
      append_cable(path, row, table.columns, cables);
      check_cable_count(path, cables.size());
    }
  }
  return cables;
}

}  // namespace crosstalk::scenario
