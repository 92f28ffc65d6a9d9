#pragma once

#include <span>
#include <string>

#include "analysis/findings/findings.h"

// Formats findings for the terminal and for pages.

namespace crosstalk::analysis {

// "loss on gpu03".
std::string title_of(const Finding& finding);
// "packet loss at gpu03".
std::string title_in_words(const Finding& finding);

std::string findings_text(std::span<const Finding> findings);

}  // namespace crosstalk::analysis
