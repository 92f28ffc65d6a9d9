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
