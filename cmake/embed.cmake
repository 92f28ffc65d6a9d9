# Adds to `target` the function crosstalk::embedded::`name`, which gives the text of a file.
function(embed_text target name path)
  get_filename_component(path ${path} ABSOLUTE)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} text)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/embedded_${name}.cc)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[#include <string_view>
namespace crosstalk::embedded {
std::string_view @name@() { return R"embedded(@text@)embedded"; }
}
]])
  target_sources(${target} PRIVATE ${source})
endfunction()

# Defines the function crosstalk::embedded::`name` of `header`, which lists the files that match
# `pattern`.
function(embed_files target name header pattern)
  file(GLOB paths CONFIGURE_DEPENDS ${pattern})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${paths})
  foreach(path IN LISTS paths)
    file(READ ${path} text)
    cmake_path(GET path STEM stem)
    string(APPEND files "File{\"${stem}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  set(source ${CMAKE_CURRENT_BINARY_DIR}/embedded_${name}.cc)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[#include <array>
#include "@header@"
namespace crosstalk::embedded {
std::span<const File> @name@() {
  static constexpr std::array kFiles{@files@};
  return kFiles;
}
}
]])
  target_sources(${target} PRIVATE ${source})
endfunction()
