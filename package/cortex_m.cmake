# The worker for a Cortex-M with no operating system, as sources that the user's compiler builds.
# quantcheck::cortex_m needs a board, as board.h says. quantcheck::cortex_m_qemu brings qemu's.
function(quantcheck_define_cortex_m)
  get_filename_component(share "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../../../share/quantcheck" ABSOLUTE)
  set(sources answer.c buffers.c message.c plugin.c problem.c registers.c runs.c steps.c timing.c)
  list(TRANSFORM sources PREPEND "${share}/worker/")
  set(own absent.c exceptions.c guards.c heap.c memory.c newlib.c serve.c)
  list(TRANSFORM own PREPEND "${share}/worker/cortex_m/")
  add_library(quantcheck::cortex_m INTERFACE IMPORTED)
  target_sources(quantcheck::cortex_m INTERFACE ${sources} ${own})
  target_link_libraries(quantcheck::cortex_m INTERFACE quantcheck::kernel)

  set(qemu "${share}/worker/cortex_m/qemu")
  add_library(quantcheck::cortex_m_qemu INTERFACE IMPORTED)
  target_sources(quantcheck::cortex_m_qemu INTERFACE "${qemu}/board.c" "${qemu}/start.c")
  target_compile_definitions(quantcheck::cortex_m_qemu INTERFACE QC_NULL_GUARD_BYTES=4096)
  target_link_options(quantcheck::cortex_m_qemu INTERFACE -nostartfiles "-T${qemu}/link.ld"
                      LINKER:--gc-sections)
  target_link_libraries(quantcheck::cortex_m_qemu INTERFACE quantcheck::cortex_m)
endfunction()

if(NOT TARGET quantcheck::cortex_m)
  quantcheck_define_cortex_m()
endif()
