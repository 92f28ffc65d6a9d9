#include "analysis/report/html/link_map.h"

#include <map>

#include "analysis/format/quantity.h"
#include "analysis/report/export/json.h"
#include "analysis/studies/accept/link_coverage.h"

namespace crosstalk::analysis {
namespace {

// Stores each distinct text once, because most links share their leaf, speed and values.
class TextPool {
 public:
  std::size_t index_of(const std::string& text) {
    const auto [entry, is_new] = indexes_.try_emplace(text, texts_.size());
    if (is_new) {
      texts_.push_back(text);
    }
    return entry->second;
  }
  const std::vector<std::string>& texts() const { return texts_; }

 private:
  std::map<std::string, std::size_t> indexes_;
  std::vector<std::string> texts_;
};

// "98%" if the direction passed, and otherwise text such as "48% (fail)" or "untested".
std::string direction_label(const DirectionResult& direction) {
  const std::string state = state_name(direction.verdict);
  const std::optional<double> value = direction.value;
  return value ? quantity_text(*value, Unit::share) +
                     (direction.verdict == Verdict::pass ? "" : " (" + state + ")")
               : state;
}

}  // namespace

std::string link_map_json(const FabricResults& fabric) {
  TextPool pool;
  Json links = Json::array();
  for (const LinkResult& link : fabric.links) {
    const std::optional<BitRate> speed = link.speed;
    Json packed = Json::array({link.is_uplink ? 1 : 0});
    for (const std::string& text :
         {link.lower, link.upper, state_name(link), direction_label(link.up),
          direction_label(link.down), speed ? format_rate(*speed) : "", link.switch_port}) {
      packed.push_back(pool.index_of(text));
    }
    links.push_back(std::move(packed));
  }
  return compact_json({{"texts", pool.texts()}, {"links", std::move(links)}});
}

}  // namespace crosstalk::analysis
