add_layer(lab/switch USES core/net)

add_executable(crosstalk-switch switch/main.cc)
target_link_libraries(crosstalk-switch PRIVATE crosstalk::lab_switch)

# One executable archive, run by the system's Python.
file(GLOB sources CONFIGURE_DEPENDS crosstalk_lab/*.py crosstalk_lab/*.sh)
set(staging ${CMAKE_CURRENT_BINARY_DIR}/staging)

add_custom_command(
  OUTPUT ${PROJECT_BINARY_DIR}/crosstalk-lab
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${staging}
  COMMAND ${CMAKE_COMMAND} -E make_directory ${staging}/crosstalk_lab
  COMMAND ${CMAKE_COMMAND} -E copy ${sources} ${staging}/crosstalk_lab
  COMMAND ${python} -m zipapp ${staging} --main crosstalk_lab.cli:main --python "${python} -I"
          --output ${PROJECT_BINARY_DIR}/crosstalk-lab
  COMMAND chmod a+x ${PROJECT_BINARY_DIR}/crosstalk-lab
  DEPENDS ${sources}
  VERBATIM)
add_custom_target(lab ALL DEPENDS ${PROJECT_BINARY_DIR}/crosstalk-lab)
