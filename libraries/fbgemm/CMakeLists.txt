# FBGEMM is a library of its own, or a part of PyTorch's. In PyTorch, it has PyTorch's version.
quantcheck_find_library(HEADERS fbgemm/Fbgemm.h LIBRARIES fbgemm)
quantcheck_date_library()
if(NOT library_folders)
  set(QUANTCHECK_FBGEMM "${QUANTCHECK_TORCH}")  # This setting holds only in this folder.
  include(../torch/find_torch.cmake)
  quantcheck_find_torch(fbgemm/Fbgemm.h torch/headeronly/version.h)
  if(NOT library_missing)
    list(GET library_headers 1 version_header)
    file(STRINGS "${version_header}" library_version REGEX "\"[0-9.]+\"")
    string(REGEX MATCH "[0-9.]+" library_version "${library_version}")
    set_property(GLOBAL PROPERTY quantcheck_fbgemm_target ${library_target})
  endif()
endif()
quantcheck_adapter(fbgemm PREFIX fbgemm/ SOURCES adapter.cpp dispatch.cpp)

quantcheck_program()
quantcheck_program_tests(fbgemm/packed-avx2 fbgemm/conv-avx2)
