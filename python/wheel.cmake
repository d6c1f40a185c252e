# A wheel holds a whole installation in quantcheck/_installed/, and the compiled module beside that
# folder. The shared libraries that they link travel in lib/dependencies.
install(TARGETS quantcheck_native DESTINATION .. COMPONENT python)
install(FILES forward.py DESTINATION lib/quantcheck/python RENAME quantcheck.py COMPONENT python)

# The workers get no such path, because it would also apply to the libraries of a user's plugin.
# Unlike DT_RUNPATH, the older DT_RPATH applies to what the gathered libraries load in turn.
add_custom_target(quantcheck_wheel)
function(add_to_wheel target way_to_lib)
  if(TARGET ${target})
    add_dependencies(quantcheck_wheel ${target})
    target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
    set_target_properties(${target} PROPERTIES BUILD_WITH_INSTALL_RPATH ON
                          INSTALL_RPATH "$ORIGIN/${way_to_lib}/dependencies")
  endif()
endfunction()
add_to_wheel(quantcheck ../lib)
add_to_wheel(quantcheck-fuzzer ../lib)
add_to_wheel(quantcheck_api .)
add_to_wheel(quantcheck_native _installed/lib)
add_to_wheel(quantcheck_onnxruntime_python ../../..)
add_to_wheel(quantcheck_tflite_bridge ../../..)

install(CODE "
  set(BUILD \"${PROJECT_BINARY_DIR}\")
  set(PROGRAMS \"$<TARGET_FILE:quantcheck>\")
  set(ALSO_PROVIDED \"^lib(stdc[+][+]|gcc_s)[.]so\")
  include(\"${PROJECT_SOURCE_DIR}/cmake/gather_libraries.cmake\")" COMPONENT python)
install(DIRECTORY "${PROJECT_BINARY_DIR}/lib/dependencies" DESTINATION lib COMPONENT python)
