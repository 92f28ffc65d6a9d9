#pragma once

#include <span>
#include <vector>

#include "gen/import/input_file.h"

// Opens the files of a record, whether they are plain, compressed, in a folder, or in a zip or tar
// archive.

namespace crosstalk::records {

// Calls `use` with each file that is not empty. `is_named` tells whether the user named that file
// itself, and not only its folder or archive. An Error from `use` gets the file's name in front.
// Returns a warning for each file that is cut short or damaged, whose earlier part was still used.
std::vector<std::string> for_each_file(std::span<const std::string> paths,
                                       const std::function<void(InputFile&, bool is_named)>& use);

}  // namespace crosstalk::records
