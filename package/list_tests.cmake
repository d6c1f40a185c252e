# Run by ctest, with the variables that add_properties.cmake sets.

# Of the options, only those that say how to start a worker suit every command.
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
  # This test fails and says why, where having none would look like a pass.
  add_test("properties/${target}" "${program}" list ${loading} ${chosen})
  set_tests_properties("properties/${target}" PROPERTIES LABELS properties)
endif()

file(GLOB_RECURSE cases RELATIVE "${corpus}" "${corpus}/*.json")
foreach(case IN LISTS cases)
  # A case runs on the kernel that it names if that is one of ours, and otherwise on all of them.
  file(READ "${corpus}/${case}" json)
  string(JSON kernel ERROR_VARIABLE unnamed GET "${json}" finding kernel)
  list(FIND kernels "${kernel}" index)
  set(own ${chosen})
  if(index GREATER -1)
    set(own --kernel "${kernel}")
  endif()
  add_test("corpus/${target}/${case}" "${program}" replay "${corpus}/${case}" ${loading} ${own}
           --corpus "${corpus}")
  set_tests_properties("corpus/${target}/${case}" PROPERTIES LABELS corpus SKIP_RETURN_CODE 77)
endforeach()
