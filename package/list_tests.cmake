# ctest runs this script, with the variables that add_properties.cmake sets.

# Only the options that say how to start a worker are valid for every command, so they are kept
# apart.
set(loading --plugin "${plugin}")
foreach(name --runner --worker)
  list(FIND options ${name} index)
  if(index GREATER -1)
    list(SUBLIST options ${index} 2 pair)
    list(APPEND loading ${pair})
    list(REMOVE_AT options ${index})
    list(REMOVE_AT options ${index})
  endif()
endforeach()
set(waiting "")
list(FIND options --timeout index)
if(index GREATER -1)
  list(SUBLIST options ${index} 2 waiting)
endif()
set(chosen "")
foreach(glob IN LISTS globs)
  list(APPEND chosen --kernel "${glob}")
endforeach()

execute_process(COMMAND "${program}" list ${loading} ${chosen} --json "${listing}"
                RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
set(kernels "")
if(status EQUAL 0)
  file(READ "${listing}" json)
  string(JSON count LENGTH "${json}" kernels)
  foreach(number RANGE 1 ${count})
    math(EXPR index "${number} - 1")
    string(JSON kernel GET "${json}" kernels ${index} name)
    list(APPEND kernels "${kernel}")
    add_test("properties/${kernel}" "${program}" check ${loading} --kernel "${kernel}"
             --corpus "${corpus}" ${options})
    set_tests_properties("properties/${kernel}" PROPERTIES LABELS properties SKIP_RETURN_CODE 77)
  endforeach()
else()
  # The plugin does not load. This test fails and says why, since a list of no tests would look like
  # a pass.
  add_test("properties/${target}" "${program}" list ${loading} ${chosen})
  set_tests_properties("properties/${target}" PROPERTIES LABELS properties)
endif()

string(REGEX REPLACE "([[*?])" "[\\1]" literal "${corpus}")
file(GLOB_RECURSE cases RELATIVE "${corpus}" "${literal}/*.json")
foreach(case IN LISTS cases)
  # If a case names some of this plugin's kernels, it runs on those. Otherwise it runs on all the
  # chosen kernels.
  file(READ "${corpus}/${case}" json)
  string(JSON kernel ERROR_VARIABLE unnamed GET "${json}" finding kernel)
  string(JSON count ERROR_VARIABLE alone LENGTH "${json}" finding kernels)
  set(named "${kernel}")
  if(NOT alone)
    foreach(index RANGE ${count})
      string(JSON kernel ERROR_VARIABLE past_the_last GET "${json}" finding kernels ${index})
      list(APPEND named "${kernel}")
    endforeach()
  endif()
  set(own "")
  foreach(kernel IN LISTS named)
    list(FIND kernels "${kernel}" index)
    if(index GREATER -1)
      list(APPEND own --kernel "${kernel}")
    endif()
  endforeach()
  if(NOT own)
    set(own ${chosen})
  endif()
  add_test("corpus/${target}/${case}" "${program}" replay "${corpus}/${case}" ${loading} ${own}
           --corpus "${corpus}" ${waiting})
  # A known finding that now passes is reported as skipped, since ctest lists skipped tests by name.
  # The pattern would also skip a failed test, so it requires a last line that shows no failure.
  set_tests_properties("corpus/${target}/${case}" PROPERTIES LABELS corpus SKIP_RETURN_CODE 77
                       SKIP_REGULAR_EXPRESSION "FIXED .*failed: 0, skipped: 0")
endforeach()
