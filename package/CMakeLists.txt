# The build folder is laid out like an installation, and find_package() accepts either.
include(CMakePackageConfigHelpers)
include(add_properties.cmake)

set(config lib/cmake/quantcheck)
set(public_targets quantcheck quantcheck_kernel quantcheck_api)
write_basic_package_version_file("${PROJECT_BINARY_DIR}/${config}/quantcheck-config-version.cmake"
                                 COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
export(TARGETS ${public_targets} NAMESPACE quantcheck::
       FILE "${PROJECT_BINARY_DIR}/${config}/quantcheck-targets.cmake")

function(ship folder)
  foreach(file IN LISTS ARGN)
    get_filename_component(name "${file}" NAME)
    configure_file("${file}" "${PROJECT_BINARY_DIR}/${folder}/${name}" COPYONLY)
  endforeach()
  install(FILES ${ARGN} DESTINATION ${folder})
endfunction()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME main)
file(GLOB worker_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/worker/c/*.[ch]"
     "${PROJECT_SOURCE_DIR}/worker/c/linux/*.[ch]")
ship(${config} quantcheck-config.cmake add_properties.cmake cortex_m.cmake list_tests.cmake)
file(GLOB cortex_m_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/worker/c/cortex_m/*.[ch]")
file(GLOB qemu_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/worker/c/cortex_m/qemu/*")
file(GLOB cortex_m_template CONFIGURE_DEPENDS template/cortex-m/*)
file(GLOB headers CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/kernels/include/quantcheck/*.h")
ship(include/quantcheck ${headers} ../api/include/quantcheck/quantcheck.h)
ship(share/quantcheck/template template/CMakeLists.txt template/my_fc.c template/plugin.c)
ship(share/quantcheck/template/cortex-m ${cortex_m_template})
ship(share/quantcheck/template/python template/python/my_conv.py template/python/pytest.ini
     template/python/test_conv.py)
ship(share/quantcheck/worker ${worker_sources})
ship(share/quantcheck/worker/cortex_m ${cortex_m_sources})
ship(share/quantcheck/worker/cortex_m/qemu ${qemu_sources})
ship(share/quantcheck/examples examples/neon_fc.c examples/gemm_4x8.c examples/gemm_4x8_plugin.c
     ../fuzz/examples/nightly.yml ../fuzz/examples/slurm.sh)

install(TARGETS ${public_targets} EXPORT quantcheck RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
install(EXPORT quantcheck NAMESPACE quantcheck:: FILE quantcheck-targets.cmake DESTINATION ${config})
install(FILES "${PROJECT_BINARY_DIR}/${config}/quantcheck-config-version.cmake" DESTINATION ${config})
install(FILES ../README.md ../CHANGELOG.md ../environment.yml DESTINATION share/doc/quantcheck)
install(DIRECTORY ../docs DESTINATION share/doc/quantcheck)
install(DIRECTORY ../corpus/cases DESTINATION share/quantcheck)
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/corpus/cases" "${PROJECT_BINARY_DIR}/share/quantcheck/cases" SYMBOLIC)
# The manual links to files by their paths in the source tree, so the installation gets a symbolic
# link at each such path.
function(link_from_manual source installed)
  get_filename_component(folder "share/doc/quantcheck/${source}" DIRECTORY)
  file(RELATIVE_PATH way "/${folder}" "/${installed}")
  get_filename_component(name "${source}" NAME)
  file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/links")
  file(CREATE_LINK "${way}" "${CMAKE_CURRENT_BINARY_DIR}/links/${name}" SYMBOLIC)
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/links/${name}" DESTINATION "${folder}")
endfunction()
link_from_manual(corpus/cases share/quantcheck/cases)
link_from_manual(fuzz/examples share/quantcheck/examples)
link_from_manual(package/examples share/quantcheck/examples)
link_from_manual(package/template share/quantcheck/template)
link_from_manual(kernels/include include)
link_from_manual(api/include/quantcheck include/quantcheck)
if(TARGET quantcheck-fuzzer)
  install(TARGETS quantcheck-fuzzer DESTINATION libexec)
endif()

# A plugin for a library in .frameworks, or for a user's build, works only on this machine. So the
# .deb leaves it out.
get_property(local_plugins GLOBAL PROPERTY quantcheck_local_plugins)
list(JOIN local_plugins "|" local_plugins)
set(tied_to_frameworks "/(${local_plugins})\\.(so|location|runner)$")
install(DIRECTORY "${QUANTCHECK_RUNTIME_DIR}" DESTINATION lib USE_SOURCE_PERMISSIONS
        REGEX "${tied_to_frameworks}|/__pycache__$" EXCLUDE)
install(DIRECTORY "${QUANTCHECK_RUNTIME_DIR}" DESTINATION lib USE_SOURCE_PERMISSIONS
        COMPONENT frameworks FILES_MATCHING REGEX "${tied_to_frameworks}"
        REGEX "/__pycache__$" EXCLUDE)

if(QUANTCHECK_FUZZING_ENGINE AND TARGET quantcheck-fuzzer)
  quantcheck_oss_fuzz_target("${tied_to_frameworks}" quantcheck-fuzzer parser-fuzzers)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};quantcheck;main;/")
  set(CPACK_PACKAGE_CONTACT "The quantcheck developers")
  set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Test oracle and fuzzing harness for quantized kernels")
  set(CPACK_PACKAGE_DESCRIPTION "Tests int8 conv, FC and concat kernels against a double-precision
reference, and shrinks each fault to a small case with a diagnosis.")
  set(CPACK_PACKAGE_DIRECTORY "${PROJECT_BINARY_DIR}")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "cmake, clang-19, llvm-19, python3-numpy")
  include(CPack)
endif()

if(QUANTCHECK_TESTS)
  foreach(name install fetch_content cross_target cortex_m microkernel oss_fuzz coverage
               optional_parts tutorial)
    quantcheck_test(${name}_test SOURCES tests/${name}_test.cpp LINK quantcheck_test_shell LABEL package slow)
  endforeach()
  # The longest test should start first.
  set_tests_properties(fetch_content_test PROPERTIES COST 1000)
endif()
