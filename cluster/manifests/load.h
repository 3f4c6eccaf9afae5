#pragma once

#include "cluster/manifests/manifests.h"
#include "cluster/scheduler/planner.h"

namespace allot::cluster {

// Gives a planner the Nodes, Tenants and Workloads of some files, as if all the nodes were Ready
// and could run anything. Other documents are passed over.
void load_documents(const std::vector<Document>& documents, Planner& planner);

}  // namespace allot::cluster
