include(find_torch.cmake)
quantcheck_find_torch(ATen/core/dispatch/Dispatcher.h fbgemm/Fbgemm.h)
quantcheck_adapter(torch PREFIX torch/
  SOURCES adapter.cpp common.cpp floats.cpp operator_kernels.cpp operators.cpp ../fbgemm/dispatch.cpp)

target_sources(quantcheck_reproducers PRIVATE operator_script.cpp script.cpp)

find_program(python python PATHS ${library_folders} PATH_SUFFIXES bin NO_DEFAULT_PATH NO_CACHE)
quantcheck_confirm_with("${python}" "${CMAKE_CURRENT_SOURCE_DIR}/confirm_torch.py")

quantcheck_replay_test(torch/onednn tests/s8-linear.json)

# A bug of FBGEMM shows through PyTorch, under FBGEMM's name for the path. The weights' zero point
# keeps the x86 engine from choosing oneDNN on any CPU.
foreach(engine fbgemm x86)
  quantcheck_replay_test(torch/${engine}
    "${PROJECT_SOURCE_DIR}/corpus/cases/fbgemm/depthwise-narrow-row-sum.json"
    "path +depthwise.*outputs are wrong")
endforeach()

if(QUANTCHECK_TESTS)
  quantcheck_test(torch_select_test SOURCES tests/select_test.cpp LINK quantcheck_properties LABEL unit)
endif()
