#include "gen/scenario/overrides.h"

#include <string>
#include <vector>

#include "core/plan/specs.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/scenario/toml/redaction.h"

namespace crosstalk::scenario {
namespace {

Node& find_or_add_child(Node& table, std::string_view key, const SourceLocation& place) {
  if (Node* found = table.find(key)) {
    return *found;
  }
  return table.children.emplace_back(Node{.key = std::string(key), .place = place});
}

// Finds workloads or switches. `path` is NAME, KIND, KIND.NAME, KIND.INDEX or workloads.NAME.
std::vector<Node*> find_array_tables(Node& root, std::string_view path) {
  std::vector<Node*> matching_name;
  std::vector<Node*> matching_kind;
  std::vector<std::string> choices{"plan", "topology", "host.NAME"};
  std::vector<std::string_view> kinds(kEnumNames<WorkloadKind>.begin(),
                                      kEnumNames<WorkloadKind>.end());
  kinds.emplace_back("switch");
  for (const std::string_view kind : kinds) {
    Node* list = root.find(kind);
    for (std::size_t index = 0; list != nullptr && index < list->children.size(); ++index) {
      Node& table = list->children[index];
      const Node* name_node = table.find("name");
      const std::string name(name_node != nullptr ? name_node->text : kind);
      choices.push_back(name);
      if (path == name || path == fmt::format("workloads.{}", name) ||
          path == fmt::format("{}.{}", kind, name) || path == fmt::format("{}.{}", kind, index)) {
        matching_name.push_back(&table);
      } else if (path == kind) {
        matching_kind.push_back(&table);
      }
    }
  }
  if (matching_name.empty() && matching_kind.empty()) {
    fail("the scenario has no table or workload {}; {}", quote(path), suggest(path, choices));
  }
  return matching_name.empty() ? matching_kind : matching_name;
}

std::vector<Node*> find_tables(Node& root, std::string_view path, const SourceLocation& place) {
  constexpr std::string_view kHostPrefix = "host.";
  if (path.empty()) {
    return {&root};
  }
  if (path == "plan" || path == "topology") {
    return {&find_or_add_child(root, path, place)};
  }
  if (path.starts_with(kHostPrefix)) {
    return {&find_or_add_child(find_or_add_child(root, "host", place),
                               path.substr(kHostPrefix.size()), place)};
  }
  return find_array_tables(root, path);
}

std::string_view key_of_override(std::string_view assignment) {
  return trim(split(assignment, '=').front());
}

std::string_view value_of_override(std::string_view assignment) {
  return trim(assignment.substr(assignment.find('=') + 1));
}

}  // namespace

void require_consistent(std::span<const std::string> overrides) {
  for (const std::string& assignment : overrides) {
    const std::string& first =
        *std::ranges::find(overrides, key_of_override(assignment), key_of_override);
    if (value_of_override(first) != value_of_override(assignment)) {
      fail(
          "--set: {} and {} give the same key two values; remove one, or try both with `crosstalk "
          "matrix --vary`",
          quote(redact_override(first)), quote(redact_override(assignment)));
    }
  }
}

void replace_override(std::vector<std::string>& overrides, const std::string& assignment) {
  std::erase_if(overrides, [&](const std::string& each) {
    return key_of_override(each) == key_of_override(assignment);
  });
  overrides.push_back(assignment);
}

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
    find_or_add_child(*table, value.key, place) = value;
  }
}

}  // namespace crosstalk::scenario
