#include "gen/launch/pods.h"

#include <nlohmann/json.hpp>

#include <map>
#include <set>

#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/launch/children.h"

namespace crosstalk::launch {
namespace {

// A pod that has not started is kept, so that a test cannot pass without its node.
std::map<std::string, std::string> nodes_by_pod(const std::string& listing) {
  using Pointer = nlohmann::json::json_pointer;
  std::map<std::string, std::string> nodes;
  try {
    const nlohmann::json answer = nlohmann::json::parse(listing);
    for (const nlohmann::json& pod : answer.at("items")) {
      if (pod.value(Pointer("/status/phase"), "") != "Succeeded" &&
          !pod.contains(Pointer("/metadata/deletionTimestamp"))) {
        const auto name = pod.at("metadata").at("name").get<std::string>();
        nodes[name] = pod.value(Pointer("/spec/nodeName"), name);
      }
    }
  } catch (const nlohmann::json::exception& error) {
    fail("--selector: kubectl did not print a list of pods ({}); check CROSSTALK_KUBECTL",
         printable(error.what()));
  }
  return nodes;
}

}  // namespace

std::string list_pods(const std::string& selector, const std::string& pod_namespace) {
  constexpr Nanos kListLimit = 60s;
  std::vector<std::string> flags{"--selector", selector, "-o", "json"};
  if (!pod_namespace.empty()) {
    flags.insert(flags.end(), {"--namespace", pod_namespace});
  }
  const auto nodes = nodes_by_pod(output_of(R"(${CROSSTALK_KUBECTL:-kubectl} get pods "$@")", flags,
                                            "--selector: `kubectl get pods`", kListLimit));
  if (nodes.empty()) {
    fail(
        "--selector: no pod matches {}; see `kubectl get pods --show-labels`, and check "
        "--namespace",
        quote(selector));
  }
  std::set<std::string> distinct;
  for (const auto& [pod, node] : nodes) {
    distinct.insert(node);
  }
  std::set<std::string> entries;
  for (const auto& [pod, node] : nodes) {
    entries.insert(fmt::format("{}={}", distinct.size() == nodes.size() ? node : pod, pod));
  }
  return join(std::vector(entries.begin(), entries.end()), ",");
}

}  // namespace crosstalk::launch
