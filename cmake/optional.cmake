# Optional parts: each is built only if what it needs is found and compiles, so none can break the
# build. The summary at the end of the configuration says what was skipped, and why.

function(quantcheck_report part status)
  string(LENGTH "${part}" length)
  math(EXPR gap "18 - ${length}")
  string(REPEAT " " ${gap} spaces)
  set_property(GLOBAL APPEND_STRING PROPERTY quantcheck_summary "\n     ${part}${spaces} ${status}")
endfunction()

function(quantcheck_print_summary)
  get_property(summary GLOBAL PROPERTY quantcheck_summary)
  message(STATUS "quantcheck's optional parts:${summary}")
endfunction()

# Compiles SOURCES against the imported targets in LINK, and links them as a shared library. Sets
# `result` to the first error, or to nothing. Under QUANTCHECK_STRICT, an error ends the
# configuration, since it may as well be a mistake in SOURCES.
#
# Version numbers cannot answer this question: some libraries have none, and an API can change in
# any commit. A success is remembered until the arguments or one of the files in HEADERS change.
function(quantcheck_first_error result name)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "SOURCES;HEADERS;OPTIONS;LINK")
  set(${result} "" PARENT_SCOPE)
  set(key "${ARGN}")
  foreach(header IN LISTS arg_HEADERS)
    file(MD5 "${header}" hash)
    string(APPEND key "${hash}")
  endforeach()
  string(MD5 key "${key}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${arg_HEADERS})
  if(QUANTCHECK_COMPILES_${name} STREQUAL key)
    return()
  endif()

  set(unit "")
  foreach(source IN LISTS arg_SOURCES)
    cmake_path(ABSOLUTE_PATH source)
    string(APPEND unit "#include \"${source}\"\n")
  endforeach()
  set(ENV{LC_ALL} C) # The compiler's messages are searched for an English word.
  set(CMAKE_TRY_COMPILE_CONFIGURATION None)
  try_compile(compiles SOURCE_FROM_VAR ${name}.cpp unit NO_CACHE OUTPUT_VARIABLE output
    CMAKE_FLAGS "-DINCLUDE_DIRECTORIES=${PROJECT_SOURCE_DIR};${PROJECT_SOURCE_DIR}/kernels/include"
    COMPILE_DEFINITIONS -fPIC -O0 -w ${arg_OPTIONS} LINK_OPTIONS -shared LINK_LIBRARIES ${arg_LINK})
  if(compiles)
    set(QUANTCHECK_COMPILES_${name} ${key} CACHE INTERNAL "")
    return()
  endif()

  set(log "${CMAKE_CURRENT_BINARY_DIR}/${name}.log")
  file(WRITE "${log}" "${output}")
  if(QUANTCHECK_STRICT)
    message(FATAL_ERROR "${name} does not compile:\n${output}")
  endif()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${arg_SOURCES})
  string(REGEX MATCH "(error|ld): ([^\n]*)" error "${output}")
  string(SUBSTRING "${CMAKE_MATCH_2}" 0 120 error)
  set(${result} "the first error in ${log} is: ${error}" PARENT_SCOPE)
endfunction()
