include(GNUInstallDirs)

set(manuals ${CMAKE_CURRENT_BINARY_DIR}/crosstalk.1.gz ${CMAKE_CURRENT_BINARY_DIR}/crosstalk-lab.1.gz)
add_custom_command(
  OUTPUT ${manuals}
  COMMAND ${python} -B ${CMAKE_CURRENT_SOURCE_DIR}/manuals.py ${PROJECT_BINARY_DIR}
          ${CMAKE_CURRENT_BINARY_DIR}
  DEPENDS manuals.py crosstalk lab ${PROJECT_BINARY_DIR}/crosstalk-lab
  VERBATIM)
add_custom_target(manuals ALL DEPENDS ${manuals})

add_executable(bundle-launcher EXCLUDE_FROM_ALL bundle_launcher.cc)
target_link_options(bundle-launcher PRIVATE -static)

install(TARGETS crosstalk crosstalk-switch)
# Under the name of one of nccl-tests' programs, crosstalk runs that sweep.
foreach(op all_gather all_reduce alltoall broadcast reduce_scatter sendrecv)
  file(CREATE_LINK crosstalk ${PROJECT_BINARY_DIR}/${op}_perf SYMBOLIC)
  install(FILES ${PROJECT_BINARY_DIR}/${op}_perf TYPE BIN)
endforeach()
install(PROGRAMS ${PROJECT_BINARY_DIR}/crosstalk-lab TYPE BIN)
install(FILES ${manuals} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES completion.bash RENAME crosstalk
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES crosstalk-agent.service DESTINATION lib/systemd/system)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md
              ${PROJECT_SOURCE_DIR}/CONTRIBUTING.md TYPE DOC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC)
# The examples go outside share/doc, because minimal systems do not install that folder.
install(DIRECTORY ${PROJECT_SOURCE_DIR}/examples ${PROJECT_SOURCE_DIR}/presets
        DESTINATION ${CMAKE_INSTALL_DATADIR}/crosstalk)

# DPDK loads its drivers at run time, so dpkg-shlibdeps cannot find them. List them explicitly.
find_library(dpdk_core rte_eal HINTS ${dpdk_LIBRARY_DIRS} REQUIRED)
file(REAL_PATH ${dpdk_core} dpdk_core_file)
string(REGEX MATCH "\\.so\\.([0-9]+)" dpdk_suffix ${dpdk_core_file})
set(dpdk_abi ${CMAKE_MATCH_1})
function(dpdk_packages variable)
  list(TRANSFORM ARGN PREPEND librte-)
  list(TRANSFORM ARGN APPEND ${dpdk_abi})
  list(JOIN ARGN ", " packages)
  set(${variable} ${packages} PARENT_SCOPE)
endfunction()
dpdk_packages(needed_drivers mempool-ring net-af-packet)
dpdk_packages(nic_drivers net-bnxt net-iavf net-ice net-mlx5- net-virtio)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The crosstalk project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "load generator for accepting and tuning AI fabrics")
set(CPACK_PACKAGE_DESCRIPTION
    "It sends NCCL's collectives over RDMA beside TCP shuffles over DPDK, and reports
how much each slowed the other, why, and whether a QoS change fixed it.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS
    "ethtool, ibverbs-providers, iproute2, mount, python3 (>= 3.10), ${needed_drivers}")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "dpdk, openssh-client, ${nic_drivers}")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, busybox-static, kmod, qemu-system-x86")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
include(CPack)
