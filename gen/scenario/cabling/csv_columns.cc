#include "gen/scenario/cabling/csv_columns.h"

#include <algorithm>
#include <cctype>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "core/util/error.h"
#include "core/util/text.h"

namespace crosstalk::scenario {
namespace {

using ColumnNames = std::initializer_list<std::string_view>;

// Returns "source" and "port" for "Source Port", "source_port" and "SourcePort".
std::vector<std::string> heading_words(std::string_view heading) {
  std::vector<std::string> words;
  unsigned char previous = ' ';
  for (const char each : heading) {
    const auto letter = static_cast<unsigned char>(each);
    if (std::isalnum(letter) != 0) {
      if (std::isalnum(previous) == 0 ||
          (std::islower(previous) != 0 && std::isupper(letter) != 0)) {
        words.emplace_back();
      }
      words.back() += static_cast<char>(std::tolower(letter));
    }
    previous = letter;
  }
  return words;
}

// A header's names, in lower case and without spaces or punctuation.
class Headings {
 public:
  Headings(const std::string& path, const CsvRow& row) : path_(path), row_(row) {
    for (const std::string& cell : row.cells) {
      names_.push_back(join(heading_words(cell), ""));
    }
  }

  // Returns the names that contain one of `side_words`, without that word.
  Headings of_side(ColumnNames side_words) const {
    Headings side = *this;
    for (std::size_t column = 0; column < names_.size(); ++column) {
      std::vector<std::string> words = heading_words(row_.cells[column]);
      const auto removed = std::erase_if(words, [&](const std::string& word) {
        return std::ranges::find(side_words, word) != side_words.end();
      });
      std::erase_if(words, [](const std::string& word) { return word == "side" || word == "end"; });
      const std::string rest = words.empty() ? "side" : join(words, "");
      side.names_[column] = removed > 0 ? rest : "";
    }
    return side;
  }

  std::vector<std::size_t> all(std::string_view name) const {
    std::vector<std::size_t> columns;
    for (std::size_t column = 0; column < names_.size(); ++column) {
      if (names_[column] == name) {
        columns.push_back(column);
      }
    }
    return columns;
  }

  // Returns the leftmost column with one of `names`, or else the leftmost with one of `aliases`.
  std::size_t first(ColumnNames names, ColumnNames aliases = {}) const {
    for (const ColumnNames& wanted : {names, aliases}) {
      if (const auto found = std::ranges::find_first_of(names_, wanted); found != names_.end()) {
        return found - names_.begin();
      }
    }
    return kNoColumn;
  }

  void require_single(std::size_t column) const {
    if (column != kNoColumn && all(names_[column]).size() > 1) {
      refuse_doubled(column);
    }
  }

  [[noreturn]] void refuse_doubled(std::size_t column) const {
    fail(
        "{}:{}: more than one column is named {}, and their order does not show which is which; "
        "name the columns host, nic, switch and port, and write one cable on each line",
        printable(path_), row_.line, quote(row_.cells[column]));
  }

 private:
  const std::string& path_;
  const CsvRow& row_;
  std::vector<std::string> names_;
};

// Returns the end whose device column is the nearest to the left of `column`, if there is one.
EndColumns* end_left_of(std::size_t column, CableColumns& columns) {
  EndColumns* nearest = nullptr;
  for (EndColumns& end : columns.ends) {
    if (end.device < column && (nearest == nullptr || end.device > nearest->device)) {
      nearest = &end;
    }
  }
  return nearest;
}

// Reads a header such as "Host,Port,Switch,Port", in which each port follows its device.
void assign_by_position(const Headings& headings, const std::vector<std::size_t>& doubled,
                        CableColumns& columns) {
  const EndColumns* previous = nullptr;
  for (const std::size_t column : doubled) {
    EndColumns* end = end_left_of(column, columns);
    if (end == nullptr || end == previous) {
      headings.refuse_doubled(column);
    }
    end->port = end->port == kNoColumn ? column : end->port;
    previous = end;
  }
}

// Assigns a column named "port" or "interface", which can belong to either end.
void assign_port_column(const Headings& headings, std::string_view name, EndColumns& usual_end,
                        CableColumns& columns) {
  const std::vector<std::size_t> found = headings.all(name);
  if (found.size() > 1) {
    assign_by_position(headings, found, columns);
  } else if (found.size() == 1 && found[0] != columns.ends[1].port) {
    EndColumns* end = usual_end.port == kNoColumn ? &usual_end : end_left_of(found[0], columns);
    if (end != nullptr && end->port == kNoColumn) {
      end->port = found[0];
    }
  }
}

std::optional<CableColumns> host_and_switch_columns(const Headings& headings) {
  CableColumns columns{.form = CableColumns::Form::host_and_switch};
  auto& [host, to] = columns.ends;
  host = {.device = headings.first({"host", "hostname"}, {"server", "servername", "node"}),
          .port = headings.first({"nic"}),
          .role = headings.first({"hostrole"})};
  to = {.device = headings.first({"switch"}, {"switchname", "leaf"}),
        .port = headings.first({"switchport"}),
        .role = headings.first({"switchrole"})};
  if (host.device == kNoColumn || to.device == kNoColumn) {
    return std::nullopt;
  }
  for (const std::size_t column : {host.device, host.port, to.device, to.port}) {
    headings.require_single(column);
  }
  // In "Host,Port,Switch,Interface", the column named "port" is the host's.
  const std::size_t port = headings.first({"port"});
  const std::size_t alias = headings.first({"switchinterface", "leafport"}, {"interface"});
  if (to.port == kNoColumn && alias != kNoColumn && end_left_of(alias, columns) == &to &&
      (port == kNoColumn || end_left_of(port, columns) == &host)) {
    to.port = alias;
  }
  assign_port_column(headings, "port", to, columns);
  assign_port_column(headings, "interface", host, columns);
  if (host.port == kNoColumn) {
    host.port = headings.first({"hostport", "hostnic", "hostinterface", "serverport", "nicname"});
  }
  if (to.port == kNoColumn) {
    to.port = headings.first({"switchinterface", "leafport"});
  }
  return to.port == kNoColumn ? std::nullopt : std::optional(columns);
}

EndColumns columns_of_end(const Headings& side) {
  EndColumns end{
      .device = side.first({"device", "devicename"},
                           {"host", "hostname", "node", "switch", "system", "side", "name"}),
      .port = side.first({"port", "portname", "interface", "termination"},
                         {"interfacename", "deviceport", "intf", "nic"}),
      .port_type = side.first({"type", "porttype", "terminationtype"}),
      .role = side.first({"role", "devicerole"}, {"devicetype"})};
  // NetBox's side_a_name is the name of a port.
  if (end.port == kNoColumn && side.first({"name"}) != end.device) {
    end.port = side.first({"name"});
  }
  return end;
}

bool has_device_and_port(const EndColumns& end) {
  return end.device != kNoColumn && end.port != kNoColumn;
}

std::optional<CableColumns> two_ended_columns(const std::string& path, const CsvRow& row,
                                              const Headings& headings) {
  const Headings near_side = headings.of_side({"a", "source", "src", "from", "local"});
  const Headings far_side = headings.of_side(
      {"b", "z", "destination", "dest", "dst", "to", "target", "remote", "peer", "neighbor"});
  // In "Device,Port,Peer Device,Peer Port", only the far side is marked.
  const bool is_marked = has_device_and_port(columns_of_end(near_side));
  const Headings& own_side = is_marked ? near_side : headings;
  CableColumns columns{.ends = {columns_of_end(own_side), columns_of_end(far_side)}};
  const bool is_export = near_side.first({"termination", "terminationid"}) != kNoColumn &&
                         far_side.first({"termination", "terminationid"}) != kNoColumn;
  if (!std::ranges::all_of(columns.ends, has_device_and_port)) {
    if (is_export) {
      fail(
          "{}:{}: this NetBox export does not name the devices; export the cables with \"All "
          "Data\", so that the file has the columns Device A and Device B",
          printable(path), row.line);
    }
    return std::nullopt;
  }
  own_side.require_single(columns.ends[0].device);
  own_side.require_single(columns.ends[0].port);
  far_side.require_single(columns.ends[1].device);
  far_side.require_single(columns.ends[1].port);
  columns.form = is_export ? CableColumns::Form::netbox_export : CableColumns::Form::two_ends;
  return columns;
}

// Reads "Device,Port,Device,Port".
std::optional<CableColumns> repeated_columns(const Headings& headings) {
  const std::vector<std::size_t> devices = headings.all("device");
  const std::vector<std::size_t> ports =
      headings.all(headings.all("port").empty() ? "interface" : "port");
  if (devices.size() != 2 || ports.size() < 2) {
    return std::nullopt;
  }
  CableColumns columns{.ends = {EndColumns{.device = devices[0]}, {.device = devices[1]}}};
  assign_by_position(headings, ports, columns);
  return columns;
}

}  // namespace

std::optional<CableColumns> recognise_header(const std::string& path, const CsvRow& row) {
  const Headings headings(path, row);
  std::optional<CableColumns> columns = host_and_switch_columns(headings);
  columns = columns ? columns : two_ended_columns(path, row, headings);
  columns = columns ? columns : repeated_columns(headings);
  if (columns) {
    columns->status = headings.first({"status", "cablestatus"}, {"state"});
    columns->type = headings.first({"type", "cabletype", "linktype"});
  }
  return columns;
}

}  // namespace crosstalk::scenario
