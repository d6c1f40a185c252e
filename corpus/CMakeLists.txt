quantcheck_library(quantcheck_corpus
  SOURCES case_reader.cpp case_writer.cpp finding_files.cpp json_field.cpp known.cpp
          raw_case.cpp signature.cpp store.cpp title.cpp
  PUBLIC quantcheck_oracle
  PRIVATE nlohmann_json::nlohmann_json)

if(QUANTCHECK_TESTS)
  quantcheck_test(corpus_test SOURCES case_file_test.cpp
                  LINK quantcheck_corpus quantcheck_generators LABEL unit)
  quantcheck_test(golden_test SOURCES golden_test.cpp LINK quantcheck_corpus
                  LABEL unit)
endif()
