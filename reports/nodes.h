// Shows what has become of each node of a model.
#pragma once

#include "reports/text.h"

namespace quantcheck {

// Returns a text such as "checked 10 of 17 nodes; not checked: LSTM 2, Tile 5".
std::string nodes_summary(const KernelReport& kernel);
// Lists every wrong node in the order of the graph, and then why the others were not checked.
std::vector<ReportRow> node_rows(const KernelReport& kernel, bool is_verbose);
// Returns an HTML figure with each node's error, or nothing if no node was checked.
std::string nodes_figure(const KernelReport& kernel);

}  // namespace quantcheck
