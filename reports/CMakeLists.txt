quantcheck_library(quantcheck_reports
  SOURCES bench.cpp html.cpp index.cpp json.cpp junit.cpp merge.cpp nodes.cpp terminal.cpp text.cpp
  PUBLIC quantcheck_search
  PRIVATE nlohmann_json::nlohmann_json pugixml::pugixml)
