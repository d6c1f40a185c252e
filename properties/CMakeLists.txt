quantcheck_library(quantcheck_properties
  SOURCES check.cpp failure.cpp harness.cpp record.cpp trial.cpp verdict.cpp
  PUBLIC quantcheck_worker quantcheck_generators
  PRIVATE quantcheck_kernel)
quantcheck_library(quantcheck_triage
  SOURCES triage/cause.cpp triage/hypotheses_arithmetic.cpp triage/hypotheses_operands.cpp
          triage/hypothesis.cpp triage/casebook.cpp triage/diagnosis.cpp triage/experiments.cpp triage/fault.cpp
          triage/locate.cpp triage/region.cpp triage/sameness.cpp triage/specimen.cpp triage/sums.cpp
          triage/survey.cpp triage/triage.cpp
  PUBLIC quantcheck_properties)
set_target_properties(quantcheck_triage PROPERTIES UNITY_BUILD_BATCH_SIZE 8)
quantcheck_library(quantcheck_search
  SOURCES bench.cpp probe.cpp replay.cpp search/kernel_search.cpp search/scheduler.cpp
          search/search.cpp search/source.cpp search/suite_cases.cpp
  PUBLIC quantcheck_triage)
