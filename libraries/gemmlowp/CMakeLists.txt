quantcheck_find_library(APT libgemmlowp-dev HEADERS public/gemmlowp.h
                        HEADER_FOLDERS gemmlowp include/gemmlowp)
quantcheck_date_library()

# gemmlowp chooses its code as it is compiled, so each instruction set is a plugin.
function(gemmlowp_adapter isa)
  quantcheck_adapter(gemmlowp_${isa} PREFIX gemmlowp/${isa} SOURCES adapter.cpp
                     OPTIONS "-DQUANTCHECK_ISA=\"${isa}\"" ${ARGN} LINK Threads::Threads)
endfunction()

if(QUANTCHECK_AARCH64)
  gemmlowp_adapter(neon)
else()
  gemmlowp_adapter(scalar -DGEMMLOWP_ALLOW_SLOW_SCALAR_FALLBACK)
  quantcheck_program_tests(gemmlowp/scalar)
endif()
if(QUANTCHECK_X86_64)
  gemmlowp_adapter(sse41 -msse4.1)
  gemmlowp_adapter(avx2 -mavx2 -DGEMMLOWP_ENABLE_AVX2)
endif()

quantcheck_program()
