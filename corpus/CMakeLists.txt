quantcheck_library(quantcheck_corpus
  SOURCES case_reader.cpp case_writer.cpp finding_files.cpp json_field.cpp known.cpp
          raw_case.cpp signature.cpp store.cpp title.cpp
  PUBLIC quantcheck_oracle
  PRIVATE nlohmann_json::nlohmann_json)

# glibc has iconv, but where GNU libiconv is installed, as with conda, its header takes over.
find_library(ICONV_LIBRARY iconv)
if(ICONV_LIBRARY)
  target_link_libraries(quantcheck_corpus PRIVATE "${ICONV_LIBRARY}")
endif()

if(QUANTCHECK_TESTS)
  quantcheck_test(corpus_test SOURCES tests/case_file_test.cpp
                  LINK quantcheck_corpus quantcheck_generators LABEL unit)
  quantcheck_test(golden_test SOURCES tests/golden_test.cpp LINK quantcheck_corpus
                  LABEL unit)
endif()
