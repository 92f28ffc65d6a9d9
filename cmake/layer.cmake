# Each source folder is a static library that sees only its own headers and those of the folders it
# uses, so an include that goes against the order of the layers fails to compile.

# Parsing these headers is most of a small file's build time, so they are compiled once.
set(common_headers <algorithm> <array> <chrono> <functional> <map> <memory> <optional> <set> <span>
                   <string> <variant> <vector> <boost/describe/enum.hpp> <fmt/core.h>)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cc CONTENT "")
add_library(common-headers OBJECT ${PROJECT_BINARY_DIR}/empty.cc)
target_link_libraries(common-headers PUBLIC Boost::headers fmt::fmt Threads::Threads)
target_precompile_headers(common-headers PRIVATE ${common_headers})

# add_layer(FOLDER [USES folder...] [LIBRARIES library...] [ALONE source...])
#
# Builds every source under FOLDER into the target crosstalk::core_util, for core/util. Sources are
# compiled in batches, except for those listed after ALONE.
function(add_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "USES;LIBRARIES;ALONE")
  string(REPLACE "/" "_" name ${folder})
  set(target crosstalk_${name})
  set(path ${PROJECT_SOURCE_DIR}/${folder})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${path}/*.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(${target} STATIC ${sources})
  add_library(crosstalk::${name} ALIAS ${target})

  set(include_root ${PROJECT_BINARY_DIR}/include/${name})
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY ${include_root}/${parent})
  file(CREATE_LINK ${path} ${include_root}/${folder} SYMBOLIC)
  target_include_directories(${target} PUBLIC ${include_root})

  list(TRANSFORM layer_USES REPLACE "/" "_")
  list(TRANSFORM layer_USES PREPEND crosstalk::)
  target_link_libraries(${target} PUBLIC ${layer_USES} Boost::headers fmt::fmt Threads::Threads
                                  PRIVATE ${layer_LIBRARIES})
  target_precompile_headers(${target} REUSE_FROM common-headers)
  if(layer_ALONE)
    list(TRANSFORM layer_ALONE PREPEND ${path}/)
    set_source_files_properties(${layer_ALONE} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  endif()
endfunction()
