# The project's own tests.
find_package(doctest REQUIRED)

set(QUANTCHECK_SHARED "${PROJECT_SOURCE_DIR}/../shared" CACHE PATH
    "Example cases kept outside the project; tests that need them skip without it")

add_library(quantcheck_test_main STATIC cmake/tests/test_main.cpp)
target_include_directories(quantcheck_test_main PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(quantcheck_test_main PUBLIC doctest::doctest)
target_compile_definitions(quantcheck_test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS
  QUANTCHECK_SOURCE_DIR="${PROJECT_SOURCE_DIR}" QUANTCHECK_SHARED_DIR="${QUANTCHECK_SHARED}")

# Defines a doctest program. It becomes one ctest, unless FOUND_LATER leaves that to
# find_tests.cmake. A plain `./run test` leaves out the tests that have the label `slow`.
function(quantcheck_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "FOUND_LATER" "" "LABEL;SOURCES;LINK")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE quantcheck_test_main ${arg_LINK})
  if(NOT arg_FOUND_LATER)
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES LABELS "${arg_LABEL}" SKIP_RETURN_CODE 77)
  endif()
endfunction()

quantcheck_test(skip_test SOURCES cmake/tests/skip_test.cpp FOUND_LATER)
add_test(NAME skip_test COMMAND sh -c [[
  expect() { "$0" --test-case="$2"; test $? = "$1" || exit 1; }
  expect 0 passes; expect 77 skips,passes; expect 1 skips,fails; expect 1 fails-then-skips; expect 1 none
]] $<TARGET_FILE:skip_test>)
set_tests_properties(skip_test PROPERTIES LABELS unit)

# Kernels and case files are listed when ctest starts, so that a new one needs no build.
configure_file(cmake/find_tests.cmake.in find_tests.cmake @ONLY)
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES "${PROJECT_BINARY_DIR}/find_tests.cmake")
