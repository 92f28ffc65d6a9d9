#include "gen/scenario/overrides.h"

#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/scenario/toml/redaction.h"

namespace crosstalk::scenario {
namespace {

Node& child(Node& table, std::string_view key, const SourceLocation& place) {
  if (Node* found = table.find(key)) {
    return *found;
  }
  return table.children.emplace_back(Node{.key = std::string(key), .place = place});
}

// `path` is NAME, or a kind with or without a NAME or number after it.
std::vector<Node*> find_workloads(Node& root, std::string_view path) {
  std::vector<Node*> named;
  std::vector<Node*> of_kind;
  std::vector<std::string> choices{"plan", "topology", "host.NAME"};
  for (const std::string_view kind : {"collective", "shuffle", "ingest", "probe", "switch"}) {
    Node* list = root.find(kind);
    for (std::size_t index = 0; list != nullptr && index < list->children.size(); ++index) {
      Node& workload = list->children[index];
      const Node* name_node = workload.find("name");
      const std::string name(name_node != nullptr ? name_node->text : kind);
      choices.push_back(name);
      if (path == name || path == fmt::format("workloads.{}", name) ||
          path == fmt::format("{}.{}", kind, name) || path == fmt::format("{}.{}", kind, index)) {
        named.push_back(&workload);
      } else if (path == kind) {
        of_kind.push_back(&workload);
      }
    }
  }
  if (named.empty() && of_kind.empty()) {
    fail("the scenario has no table or workload {}; {}", quote(path), suggest(path, choices));
  }
  return named.empty() ? of_kind : named;
}

std::vector<Node*> find_tables(Node& root, std::string_view path, const SourceLocation& place) {
  constexpr std::string_view kHostPrefix = "host.";
  if (path.empty()) {
    return {&root};
  }
  if (path == "plan" || path == "topology") {
    return {&child(root, path, place)};
  }
  if (path.starts_with(kHostPrefix)) {
    return {&child(child(root, "host", place), path.substr(kHostPrefix.size()), place)};
  }
  return find_workloads(root, path);
}

}  // namespace

void apply_override(Node& root, std::string_view assignment) {
  const std::size_t equals = assignment.find('=');
  if (equals == std::string_view::npos) {
    fail("write KEY=VALUE, such as plan.rounds=3");
  }
  const SourceLocation place{fmt::format("--set {}", redact_override(assignment))};
  const std::string_view path = trim(assignment.substr(0, equals));
  const std::size_t dot = path.rfind('.');
  const bool nested = dot != std::string_view::npos;

  Node value = parse_value(trim(assignment.substr(equals + 1)), place);
  value.key = nested ? path.substr(dot + 1) : path;
  for (Node* table : find_tables(root, nested ? path.substr(0, dot) : "", place)) {
    child(*table, value.key, place) = value;
  }
}

}  // namespace crosstalk::scenario
