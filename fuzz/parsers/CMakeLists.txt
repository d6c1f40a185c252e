# Each of our parsers has a fuzzer, for which the parser's sources are built again with coverage. That
# takes minutes, so only the target `parser-fuzzers` builds them.
add_custom_target(parser-fuzzers)

function(parser_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "PARSER;LINK")
  set(target fuzz-${name})
  add_library(${target}-parser OBJECT EXCLUDE_FROM_ALL ${arg_PARSER})
  target_link_libraries(${target}-parser PUBLIC ${arg_LINK})
  set_target_properties(${target}-parser PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  quantcheck_use_clang(${target}-parser COMPILE -O1 -Wno-deprecated-declarations -fsanitize=fuzzer-no-link ${sanitizers})
  string(REPLACE "-" "_" source ${name}.cpp)
  fuzz_target(${target} SOURCES ${source} LINK ${target}-parser)
  # The libraries hold the same functions without coverage; the first definition wins.
  target_link_options(${target} PRIVATE "LINKER:-z,muldefs")
  set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
  add_dependencies(parser-fuzzers ${target})
endfunction()

set(corpus "${PROJECT_SOURCE_DIR}/corpus")
set(validation "${PROJECT_SOURCE_DIR}/oracle/validate.cpp" "${PROJECT_SOURCE_DIR}/oracle/operators/geometry.cpp"
               "${PROJECT_SOURCE_DIR}/oracle/case.cpp" "${PROJECT_SOURCE_DIR}/oracle/formats/encoding.cpp")
parser_fuzzer(case-file LINK quantcheck_corpus quantcheck_kernel nlohmann_json::nlohmann_json
  PARSER ${corpus}/case_reader.cpp ${corpus}/json_field.cpp ${corpus}/raw_case.cpp ${validation})
parser_fuzzer(condition PARSER "${PROJECT_SOURCE_DIR}/oracle/conditions/condition.cpp" LINK quantcheck_corpus quantcheck_generators)
parser_fuzzer(arm-attributes PARSER "${PROJECT_SOURCE_DIR}/worker/arm_attributes.cpp" LINK quantcheck_oracle)
parser_fuzzer(npy LINK quantcheck_model_writers
  PARSER "${PROJECT_SOURCE_DIR}/models/arrays/npy.cpp" "${PROJECT_SOURCE_DIR}/models/arrays/array.cpp")
parser_fuzzer(model PARSER ${QUANTCHECK_MODEL_READERS} ${validation}
              LINK quantcheck_kernel quantcheck_models quantcheck_model_formats)
