#pragma once

#include "cluster/documents/documents.h"
#include "cluster/plan/planner.h"

namespace allot {

// Gives a planner the Nodes, Tenants and Workloads of some files, as if all the nodes were Ready
// and could run anything. Other documents are passed over.
void load_documents(const std::vector<Document>& documents, Planner& planner);

}  // namespace allot
