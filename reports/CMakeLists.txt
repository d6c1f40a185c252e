quantcheck_library(quantcheck_reports
  SOURCES bench.cpp html.cpp json.cpp junit.cpp merge.cpp summary.cpp terminal.cpp text.cpp
  PUBLIC quantcheck_properties
  PRIVATE nlohmann_json::nlohmann_json)
