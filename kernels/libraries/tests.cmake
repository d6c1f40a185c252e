# What the adapters must take. A case that a kernel declines is a failure here, and only a kernel
# that cannot run at all is skipped. With a pattern, the replay must fail in those words.
function(replay_test kernel file)
  get_filename_component(name "${file}" NAME_WE)
  set(name "adapters/${kernel}/${name}")
  add_test(NAME "${name}" COMMAND quantcheck replay "${file}" --kernel "${kernel}" --no-known
           WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
  set_tests_properties("${name}" PROPERTIES LABELS unit
                       SKIP_REGULAR_EXPRESSION "not built: |this CPU has no ")
  if(ARGN)
    set_tests_properties("${name}" PROPERTIES PASS_REGULAR_EXPRESSION "${ARGN}")
  endif()
endfunction()

set(cases kernels/libraries/cases)
replay_test(torch/onednn ${cases}/s8-linear.json)
replay_test(ggml/cpu ${cases}/offset-and-f16-step.json)
foreach(version v2 v3)
  replay_test(onednn/${version}-avx2-matmul ${cases}/fc-input-zero-point.json)
  replay_test(onednn/${version}-avx2-matmul ${cases}/batched-weight-zero-point.json)
endforeach()

# These weights cannot saturate under the documented scheme, which the AVX2 code follows.
set(gemv corpus/cases/onednn/signed-gemv-saturates-s7.json)
replay_test(onednn/v2-avx2-s8 ${gemv})
replay_test(onednn/v3-avx2-s8 ${gemv})
replay_test(onednn/v2-avx512-s8 ${gemv} "got -?[0-9]+, expected 123")

# A fault of FBGEMM shows through PyTorch, under FBGEMM's name for the path. The weights' zero
# point keeps the x86 engine from choosing oneDNN on any CPU.
foreach(engine fbgemm x86)
  replay_test(torch/${engine} corpus/cases/fbgemm/depthwise-narrow-row-sum.json
              "path +depthwise.*outputs are wrong")
endforeach()
