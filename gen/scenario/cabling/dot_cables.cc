#include "gen/scenario/cabling/dot_cables.h"

#include <graphviz/cgraph.h>

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <utility>

#include "core/util/ip_address.h"
#include "gen/scenario/cabling/names.h"

namespace crosstalk::scenario {
namespace {

struct ReleaseDot {
  void operator()(Agraph_t* graph) const { agclose(graph); }
  void operator()(std::FILE* file) const { std::fclose(file); }
  void operator()(char* message) const { std::free(message); }
};
using DotGraph = std::unique_ptr<Agraph_t, ReleaseDot>;

bool is_dot_word_character(char each) {
  return std::isalnum(static_cast<unsigned char>(each)) != 0 || each == '_';
}

std::string_view skip_dot_comments(std::string_view text) {
  for (text = trim(text);
       text.starts_with('#') || text.starts_with("//") || text.starts_with("/*");) {
    const std::string_view end = text.starts_with("/*") ? "*/" : "\n";
    const std::size_t found = text.find(end, 1);
    text = found == std::string_view::npos ? "" : trim(text.substr(found + end.size()));
  }
  return text;
}

// Returns the first word after any comments, as a part of `text`.
std::string_view first_dot_word(std::string_view text) {
  text = skip_dot_comments(text);
  return text.substr(0, std::ranges::find_if_not(text, is_dot_word_character) - text.begin());
}

// Returns null after the last graph. A warning is an error too, because cgraph warns when it splits
// a name in two.
DotGraph read_next_graph(const std::string& path, std::FILE& file) {
  agseterr(AGMAX);  // Messages are kept for aglasterr(), and not printed.
  agreseterrors();
  agerr(AGWARN, "%s", "");  // This replaces the last message.
  DotGraph graph(agread(&file, nullptr));
  const std::unique_ptr<char, ReleaseDot> message(aglasterr());
  const std::string_view cause = message ? trim(message.get()) : "";
  if (agerrors() > 0 || !cause.empty()) {
    constexpr std::size_t kMaxCause = 200;
    fail(
        "{}: Graphviz cannot read the file: {}; write each cable as \"leaf1\":\"swp1\" -- "
        "\"gpu1\":\"eth0\", with its names in quotes",
        printable(path), printable(cause.substr(0, std::min(cause.find('\n'), kMaxCause))));
  }
  return graph;
}

std::string dot_attribute(void* object, std::string name) {
  const char* value = agget(object, name.data());
  return value != nullptr ? value : "";
}

ListedEnd dot_end(Agnode_t* node, std::string port) {
  ListedEnd end{agnameof(node), std::move(port)};
  // The port may be inside the node's quotes, as in "leaf1:swp1".
  if (const std::size_t colon = end.device.find(':');
      end.port.empty() && colon != std::string::npos && !IpAddress::parse(end.device)) {
    end.port = end.device.substr(colon + 1);
    end.device.resize(colon);
  }
  for (const char* name : {"role", "function", "type"}) {
    if (end.role == DeviceRole::unknown) {
      end.role = role_named_by(dot_attribute(node, name));
    }
  }
  return end;
}

void append_edges(const std::string& path, Agraph_t* graph, std::vector<ListedCable>& cables) {
  check_cable_count(path, cables.size() + agnedges(graph));
  std::vector<Agedge_t*> edges;
  for (Agnode_t* node = agfstnode(graph); node != nullptr; node = agnxtnode(graph, node)) {
    // Without quotes, leaf-1 is valid DOT for the two nodes leaf and -1.
    if (const std::string_view name = agnameof(node);
        name.starts_with('-') || name.starts_with('.')) {
      fail("{}: Graphviz splits a name before {}; put the names of devices and ports in quotes",
           printable(path), quote(name));
    }
    for (Agedge_t* edge = agfstout(graph, node); edge != nullptr; edge = agnxtout(graph, edge)) {
      edges.push_back(edge);
    }
  }
  std::ranges::sort(edges, {}, [](Agedge_t* edge) -> unsigned { return AGSEQ(edge); });
  cables.reserve(edges.size());
  for (Agedge_t* edge : edges) {
    cables.push_back({.ends = {dot_end(agtail(edge), dot_attribute(edge, TAILPORT_ID)),
                               dot_end(aghead(edge), dot_attribute(edge, HEADPORT_ID))},
                      .in_service = status_is_in_service(dot_attribute(edge, "status")),
                      .carries_data = type_carries_data(dot_attribute(edge, "type"))});
  }
}

// Counts "--" and "->", but not a row of dashes, so that a huge graph is refused before it is
// built.
std::size_t count_edge_operators(std::string_view text) {
  std::size_t count = 0;
  for (std::size_t at = 1; at + 2 < text.size(); ++at) {
    if (text[at] == '-' && (text[at + 1] == '-' || text[at + 1] == '>') && text[at - 1] != '-' &&
        text[at + 2] != '-') {
      ++count;
    }
  }
  return count;
}

// Removes the line up to the end of `name`. Returns false if the line lacks that whole name.
bool skip_past_name(std::string_view& line, std::string_view name) {
  for (std::size_t at = line.find(name); at != std::string_view::npos && !name.empty();
       at = line.find(name, at + 1)) {
    const std::size_t end = at + name.size();
    if ((at == 0 || !is_dot_word_character(line[at - 1])) &&
        (end == line.size() || !is_dot_word_character(line[end]))) {
      line.remove_prefix(end);
      return true;
    }
  }
  return name.empty();
}

}  // namespace

bool is_dot_graph(std::string_view text) {
  const std::string word = lowercase(first_dot_word(text));
  return (word == "graph" || word == "digraph" || word == "strict") &&
         text.find('{') != std::string_view::npos;
}

std::vector<ListedCable> read_dot_cables(const std::string& path, std::string_view text) {
  check_cable_count(path, count_edge_operators(text));
  std::string source(text);
  // A strict graph would merge the parallel cables between two switches.
  if (const std::string_view word = first_dot_word(text); lowercase(word) == "strict") {
    source.replace(word.data() - text.data(), word.size(), word.size(), ' ');
  }
  // Unlike agmemread(), a stream shows what follows the first graph.
  const std::unique_ptr<std::FILE, ReleaseDot> file(fmemopen(source.data(), source.size(), "r"));
  if (!file) {
    fail("{}: cannot read the cabling list: {}", printable(path), errno_text());
  }
  agreadline(1);
  std::vector<ListedCable> cables;
  while (const DotGraph graph = read_next_graph(path, *file)) {
    if (agisstrict(graph.get()) != 0) {
      fail("{}: a later graph is strict, which merges parallel cables; remove the word \"strict\"",
           printable(path));
    }
    append_edges(path, graph.get(), cables);
  }
  return cables;
}

std::size_t find_dot_line(std::string_view text, const ListedCable& cable) {
  for (std::size_t number = 0; const std::string_view whole_line : split(text, '\n')) {
    ++number;
    std::string_view line = skip_dot_comments(whole_line);
    if (std::ranges::all_of(cable.ends, [&](const ListedEnd& end) {
          return skip_past_name(line, end.device) && skip_past_name(line, end.port);
        })) {
      return number;
    }
  }
  return 0;
}

}  // namespace crosstalk::scenario
