cmake_minimum_required(VERSION 3.22)
project(crosstalk VERSION 0.2.0 LANGUAGES CXX)

option(CROSSTALK_WERROR "Treat warnings as errors" OFF)
option(CMAKE_UNITY_BUILD "Compile several files at a time, which halves a build" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 10 CACHE STRING "How many files to compile at a time")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_FLAGS_SANITIZE
    "-O0 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS")

set(CMAKE_CXX_FLAGS_THREADS "-O1 -g1 -fsanitize=thread")

add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion
                    -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # Newer Clangs warn of a deprecated call within GCC 12's std::stable_sort.
  add_compile_options(-Wno-deprecated-declarations)
endif()
if(CROSSTALK_WERROR)
  add_compile_options(-Werror)
endif()

include(cmake/ccache.cmake)
include(cmake/dependencies.cmake)
include(cmake/embed.cmake)
include(cmake/layer.cmake)

enable_testing()

add_subdirectory(core)
add_subdirectory(collectives)
add_subdirectory(etl)
add_subdirectory(rdma)
add_subdirectory(analysis)
add_subdirectory(gen)
add_subdirectory(lab)
add_subdirectory(packaging)
add_subdirectory(tests EXCLUDE_FROM_ALL)
