quantcheck_library(quantcheck_reports
  SOURCES json.cpp junit.cpp terminal.cpp
  PUBLIC quantcheck_properties
  PRIVATE nlohmann_json::nlohmann_json)
