// Myers' difference algorithm. Debian's one small library for it, dtl, does not compile with Clang.

#include "analysis/format/line_diff.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

using Lines = std::vector<std::string>;
using Index = std::ptrdiff_t;

// Memory grows with the square of the number of edits. Past this limit, the two texts are shown as
// completely different.
constexpr Index kMaxEdits = 3000;

// Trailing white space and trailing empty lines are ignored.
Lines lines_of(std::string_view text) {
  Lines lines;
  for (const std::string_view line : split(text, '\n')) {
    lines.emplace_back(line.substr(0, line.find_last_not_of(" \t\r") + 1));
  }
  while (!lines.empty() && lines.back().empty()) {
    lines.pop_back();
  }
  return lines;
}

// Searches for the shortest sequence of edits. furthest_[edits][added] is the largest number of old
// lines that can be consumed with `edits` edits, of which `added` insert a line and the rest delete
// one. Each entry extends one of two entries for one edit fewer, and then skips all equal lines.
// marks() walks back from the first entry that reaches the end of both texts.
class EditSearch {
 public:
  EditSearch(const Lines& before, const Lines& after) {
    for (Index edits = 0; edits <= kMaxEdits && !added_; ++edits) {
      furthest_.emplace_back(edits + 1);
      for (Index added = 0; added <= edits && !added_; ++added) {
        Index old_line = start_of(edits, added);
        const Index lead = 2 * added - edits;  // How far the new text is ahead.
        while (old_line < std::ssize(before) && old_line + lead < std::ssize(after) &&
               before[old_line] == after[old_line + lead]) {
          ++old_line;
        }
        furthest_[edits][added] = old_line;
        if (old_line >= std::ssize(before) && old_line + lead >= std::ssize(after)) {
          added_ = added;
        }
      }
    }
  }

  // Returns a space, - or + for each line in order, or nothing if there are too many edits.
  std::optional<std::string> marks() const {
    if (!added_) {
      return std::nullopt;
    }
    std::string backwards;
    Index added = *added_;
    for (Index edits = std::ssize(furthest_) - 1; edits >= 0; --edits) {
      backwards.append(furthest_[edits][added] - start_of(edits, added), ' ');
      if (edits > 0) {
        const bool adds = last_edit_adds(edits, added);
        backwards += adds ? '+' : '-';
        added -= adds ? 1 : 0;
      }
    }
    return std::string(backwards.rbegin(), backwards.rend());
  }

 private:
  bool last_edit_adds(Index edits, Index added) const {
    return added == edits ||
           (added > 0 && furthest_[edits - 1][added - 1] > furthest_[edits - 1][added]);
  }

  Index start_of(Index edits, Index added) const {
    if (edits == 0) {
      return 0;
    }
    return last_edit_adds(edits, added) ? furthest_[edits - 1][added - 1]
                                        : furthest_[edits - 1][added] + 1;
  }

  std::vector<std::vector<Index>> furthest_;
  std::optional<Index> added_;  // The insertions on the path that reaches both ends.
};

}  // namespace

Lines changed_lines(std::string_view before, std::string_view after) {
  constexpr std::size_t kContext = 2;
  const Lines old_lines = lines_of(before);
  const Lines new_lines = lines_of(after);
  const std::string marks =
      EditSearch(old_lines, new_lines)
          .marks()
          .value_or(std::string(old_lines.size(), '-') + std::string(new_lines.size(), '+'));
  Lines lines;
  bool skipped = true;
  std::size_t old_line = 0;
  std::size_t new_line = 0;
  for (std::size_t index = 0; index < marks.size(); ++index) {
    const char mark = marks[index];
    const std::size_t lead = std::min(index, kContext);
    const bool shown =
        marks.substr(index - lead, lead + 1 + kContext).find_first_not_of(' ') != std::string::npos;
    if (shown && skipped) {
      lines.push_back(fmt::format("@@ line {}", old_line + 1));
    }
    if (shown) {
      lines.push_back(mark + (mark == '+' ? new_lines.at(new_line) : old_lines.at(old_line)));
    }
    skipped = !shown;
    old_line += mark == '+' ? 0 : 1;
    new_line += mark == '-' ? 0 : 1;
  }
  return lines;
}

}  // namespace crosstalk::analysis
