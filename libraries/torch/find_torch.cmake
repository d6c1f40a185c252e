# Finds PyTorch in a conda prefix, a Python environment or libtorch's own layout.
macro(quantcheck_find_torch)
  quantcheck_library_folders(prefixes torch)
  list(TRANSFORM prefixes APPEND "/lib/python3.*/site-packages/torch" OUTPUT_VARIABLE packages)
  set(package "")
  if(packages)
    file(GLOB package ${packages})
    string(REGEX MATCH "lib/python3[^/;]*/site-packages/torch$" package "${package}")
  endif()
  quantcheck_find_library(FRAMEWORK torch HEADERS ${ARGN} HEADER_FOLDERS ${package}/include
                          LIBRARIES torch_cpu c10 LIBRARY_FOLDERS ${package}/lib)
endmacro()
