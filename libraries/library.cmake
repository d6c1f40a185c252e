# A library's CMakeLists.txt calls these functions. It finds the library once, and then adds a
# plugin for each adapter. The two steps share the variables named library_*, which belong to that
# folder.
#
# A plugin that cannot be built is still written to plugins.json, with the reason. The program reads
# that file, so `list` and the summary of the configuration say the same.

# Looks in the folders that QUANTCHECK_<FOLDER> names. If it names none, this looks where
# `./run frameworks` installs FRAMEWORK, or else on the system if APT gives a package. The first
# header and the first library must be in that place. Those after them are dependencies, which may
# also come from the system. Only shared libraries count, since a plugin is one.
#
# Sets library_missing to the reason why it was not found. Otherwise, library_headers lists the
# headers, library_header and library_file are the first header and library, and library_target
# brings them all.
function(quantcheck_find_library)
  cmake_parse_arguments(PARSE_ARGV 0 arg "SYSTEM_ONLY" "APT;FRAMEWORK"
                        "HEADERS;HEADER_FOLDERS;LIBRARIES;LIBRARY_FOLDERS")
  quantcheck_library_folders(folders "${arg_FRAMEWORK}")
  if(arg_SYSTEM_ONLY)
    set(folders "")
  endif()
  set(remedy "run ./run frameworks")
  if(arg_APT AND QUANTCHECK_CONDA)
    set(remedy "the conda environment lacks it; docs/building.md says how to name your own build")
  elseif(arg_APT)
    set(remedy "install ${arg_APT} and run ./run")
  endif()
  set(library_remedy "${remedy}" PARENT_SCOPE)
  set(library_folders "${folders}" PARENT_SCOPE)
  set(library_missing "${remedy}" PARENT_SCOPE)
  if(NOT QUANTCHECK_LIBRARIES)
    set(library_missing "configure with -DQUANTCHECK_LIBRARIES=ON" PARENT_SCOPE)
    return()
  elseif(NOT folders AND NOT arg_APT)
    return()
  endif()

  set(CMAKE_FIND_LIBRARY_SUFFIXES .so)
  set(headers "")
  set(libraries "")
  set(includes "")
  foreach(name IN LISTS arg_HEADERS arg_LIBRARIES)
    set(kind library)
    set(list libraries)
    set(suffixes lib lib64 lib/${CMAKE_LIBRARY_ARCHITECTURE} bin src ${arg_LIBRARY_FOLDERS})
    if(name IN_LIST arg_HEADERS)
      set(kind file)
      set(list headers)
      set(suffixes include ${arg_HEADER_FOLDERS})
    endif()
    unset(found)
    cmake_language(CALL find_${kind} found ${name} PATHS ${folders} PATH_SUFFIXES ${suffixes}
                   NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH NO_CACHE)
    if(NOT found AND (NOT folders OR ${list}))
      cmake_language(CALL find_${kind} found ${name} PATH_SUFFIXES ${suffixes} NO_CACHE)
    endif()
    if(NOT found)
      if(folders)
        if(kind STREQUAL "library")
          set(name lib${name}.so)
        endif()
        list(JOIN folders " or " places)
        set(library_missing "there is no ${name} in ${places}" PARENT_SCOPE)
      endif()
      return()
    endif()
    list(APPEND ${list} "${found}")
    if(kind STREQUAL "file")
      string(REGEX REPLACE "/${name}$" "" include "${found}")
      list(APPEND includes "${include}")
    endif()
  endforeach()

  # The old kind of rpath also covers what the library loads, so a conda prefix's own libstdc++ and
  # OpenMP come with it. The worker is C, and has loaded neither.
  list(REMOVE_DUPLICATES includes)
  list(REMOVE_ITEM includes /usr/include)
  list(TRANSFORM libraries REPLACE "/[^/]*$" "" OUTPUT_VARIABLE link_folders)
  list(REMOVE_DUPLICATES link_folders)
  list(FILTER link_folders EXCLUDE REGEX "^(/usr)?/lib(64|/${CMAKE_LIBRARY_ARCHITECTURE})?$")
  set(link_flags "")
  foreach(folder IN LISTS link_folders)
    list(APPEND link_flags "-L${folder}" "-Wl,--disable-new-dtags,-rpath,${folder}")
  endforeach()
  list(TRANSFORM includes PREPEND -I OUTPUT_VARIABLE flags)

  string(MD5 id "${CMAKE_CURRENT_SOURCE_DIR}${headers}${libraries}")
  if(NOT TARGET library_${id})
    add_library(library_${id} INTERFACE IMPORTED GLOBAL)
    target_include_directories(library_${id} INTERFACE ${includes})
    list(TRANSFORM arg_LIBRARIES PREPEND -l OUTPUT_VARIABLE names)
    target_link_libraries(library_${id} INTERFACE ${names})
    target_link_options(library_${id} INTERFACE ${link_flags})
  endif()
  list(GET headers 0 header)
  list(POP_FRONT libraries file)
  set(library_target library_${id} PARENT_SCOPE)
  set(library_header "${header}" PARENT_SCOPE)
  set(library_headers "${headers}" PARENT_SCOPE)
  set(library_file "${file}" PARENT_SCOPE)
  set(library_flags ${flags} ${link_flags} PARENT_SCOPE)
  set(library_missing "" PARENT_SCOPE)
endfunction()

# Sets `result` to the folders that the user names for this library, or else to the prefix of
# `framework` if that is installed.
function(quantcheck_library_folders result framework)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME name)
  string(TOUPPER QUANTCHECK_${name} option)
  set(${option} "" CACHE STRING "The installation, or the source and build folders, of ${name}")
  set(folders "")
  foreach(folder IN LISTS ${option})
    file(REAL_PATH "${folder}" folder BASE_DIRECTORY "${CMAKE_SOURCE_DIR}" EXPAND_TILDE)
    list(APPEND folders "${folder}")
  endforeach()
  if(NOT folders AND "${QUANTCHECK_FRAMEWORKS}/${framework}/installed" IN_LIST installed_frameworks)
    set(folders "${QUANTCHECK_FRAMEWORKS}/${framework}")
  endif()
  set(${result} "${folders}" PARENT_SCOPE)
endfunction()

# Sets library_version for a library that has no version number. It is the date of the last commit
# of a checkout, or the date in the version of the Debian package that owns the header.
function(quantcheck_date_library)
  set(library_version unknown PARENT_SCOPE)
  if(library_missing)
    return()
  endif()
  cmake_path(GET library_header PARENT_PATH folder)
  execute_process(COMMAND git -C "${folder}" ls-files "${library_header}"
                  OUTPUT_VARIABLE tracked ERROR_QUIET)
  execute_process(COMMAND dpkg-query --search "${library_header}" OUTPUT_VARIABLE owner ERROR_QUIET)
  if(tracked)
    execute_process(COMMAND git -C "${folder}" log -1 --format=git%cs OUTPUT_VARIABLE text ERROR_QUIET)
  elseif(owner MATCHES "^([^ ,]+)[:,] ")
    execute_process(COMMAND dpkg-query --show "--showformat=\${Version}" ${CMAKE_MATCH_1}
                    OUTPUT_VARIABLE text ERROR_QUIET)
  endif()
  if(text MATCHES "git([0-9][0-9][0-9][0-9])-?([0-9][0-9])-?([0-9][0-9])")
    set(library_version "${CMAKE_MATCH_1}-${CMAKE_MATCH_2}-${CMAKE_MATCH_3}" PARENT_SCOPE)
  endif()
endfunction()

# Adds the plugin `name`, whose kernels' names start with PREFIX, for the library that was just
# found. If the library cannot tell its version at run time, the adapter reads library_version from
# the macro QUANTCHECK_LIBRARY_VERSION.
function(quantcheck_adapter name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "PREFIX" "SOURCES;OPTIONS;LINK")
  set(options ${arg_OPTIONS} "-DQUANTCHECK_LIBRARY_VERSION=\"${library_version}\"")
  if(NOT library_missing)
    quantcheck_first_error(error ${name} SOURCES ${arg_SOURCES} HEADERS ${library_headers}
                           OPTIONS ${options} LINK ${library_target} ${arg_LINK})
    if(error)
      set(library_missing "the adapter does not support the version in ${library_header}; ${error}")
    endif()
  endif()
  if(NOT library_missing)
    quantcheck_plugin(${name} SOURCES ${arg_SOURCES} LINK ${library_target} ${arg_LINK})
    target_compile_options(quantcheck_${name} PRIVATE ${options})
  endif()
  quantcheck_register(${name} "${arg_PREFIX}" "${library_header}" ${library_flags})
endfunction()

# Records a plugin for the program and the summary. The arguments after `place` go to
# NAME.location, a line each: the compiler flags that find the library, or its Python.
function(quantcheck_register name prefix place)
  set(location "${QUANTCHECK_RUNTIME_DIR}/${name}.location")
  set(reason "${library_remedy}")
  if(library_missing)
    set(reason "${library_missing}")
    quantcheck_report("${prefix}*" "SKIPPED: ${reason}")
    file(REMOVE "${QUANTCHECK_RUNTIME_DIR}/${name}.so" "${location}")
  else()
    quantcheck_report("${prefix}*" "from ${place}")
    list(JOIN ARGN "\n" lines)
    file(WRITE "${location}" "${lines}")
    if(library_folders)
      set_property(GLOBAL APPEND PROPERTY quantcheck_local_plugins ${name})
    endif()
  endif()
  quantcheck_list_plugin(${name} "${prefix}" "${reason}")
endfunction()

# program.cpp defines <folder>_program(), which `export` calls for a finding on this library. It
# needs nothing of the library, so it is always built.
function(quantcheck_program)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME name)
  target_sources(quantcheck_reproducers PRIVATE program.cpp)
  set_property(GLOBAL APPEND_STRING PROPERTY quantcheck_programs "QUANTCHECK_PROGRAM_OF(${name})\n")
endfunction()

# Makes the command that ctest calls, with a finding's name, to confirm it with the library alone.
# A library without such a command is confirmed by its exported program.
function(quantcheck_confirm_with program)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME name)
  set(command "${PROJECT_BINARY_DIR}/libraries/confirm_${name}")
  file(REMOVE "${command}")
  if(QUANTCHECK_TESTS AND NOT library_missing AND program)
    list(JOIN ARGV "' '" words)
    # A Python script imports libraries/confirmation.py, and must write nothing beside it.
    set(variables "PYTHONPATH='${PROJECT_SOURCE_DIR}/libraries' PYTHONDONTWRITEBYTECODE=1")
    file(WRITE "${command}" "#!/bin/sh\nexec env ${variables} '${words}' \"$@\"\n")
    file(CHMOD "${command}" PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
  endif()
endfunction()

# Does the same with a C++ program, which is built from `source` and links only the library.
function(quantcheck_confirm_with_program source)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME name)
  set(program "")
  if(QUANTCHECK_TESTS AND TARGET quantcheck_${name})
    add_executable(confirm_${name}_alone ${source})
    target_link_libraries(confirm_${name}_alone PRIVATE ${library_target})
    set(program "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/confirm_${name}_alone")
  endif()
  quantcheck_confirm_with("${program}")
endfunction()

# Tests that an adapter takes a case: a kernel that declines it fails, and only one that cannot run
# at all is skipped. With a pattern, the replay must fail in those words.
function(quantcheck_replay_test kernel file)
  if(NOT QUANTCHECK_TESTS)
    return()
  endif()
  cmake_path(GET file STEM name)
  set(name "adapters/${kernel}/${name}")
  add_test(NAME "${name}" COMMAND quantcheck replay "${file}" --kernel "${kernel}" --no-known
           WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set_tests_properties("${name}" PROPERTIES LABELS unit
                       SKIP_REGULAR_EXPRESSION "not built: |this CPU has no ")
  if(ARGN)
    set_tests_properties("${name}" PROPERTIES PASS_REGULAR_EXPRESSION "${ARGN}")
  endif()
endfunction()

# Tests that if one of these kernels passes a case, the case's exported program passes too.
function(quantcheck_program_tests)
  if(NOT QUANTCHECK_TESTS)
    return()
  endif()
  foreach(kernel IN LISTS ARGV)
    add_test(NAME programs/${kernel} COMMAND programs_test)
    set_tests_properties(programs/${kernel} PROPERTIES LABELS "confirm;slow" SKIP_RETURN_CODE 77
                         ENVIRONMENT QUANTCHECK_KERNEL=${kernel})
  endforeach()
endfunction()
