quantcheck_library(quantcheck_corpus
  SOURCES case_reader.cpp case_writer.cpp condition.cpp features.cpp json_field.cpp known.cpp
          store.cpp
  PUBLIC quantcheck_oracle
  PRIVATE nlohmann_json::nlohmann_json)
