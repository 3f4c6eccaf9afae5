#pragma once

#include "api/fields.h"
#include "api/hub.pb.h"
#include "lib/command_line/arguments.h"

// What `allot get` prints.
namespace allot::cli {

std::string table_of(const api::NodeList& list);
std::string table_of(const api::ConfigStatusList& list);
std::string table_of(const api::WorkloadStatusList& list);
std::string table_of(const api::TenantStatusList& list);
std::string table_of(const api::QuotaSourceStatusList& list);
std::string table_of(const api::RebalancePolicyList& list);
std::string table_of(const api::GrantList& list);

// Formats a map, sorted by key, such as "a=1,b=2".
std::string pairs_text(const api::Quantities& pairs);
// Formats amounts, rounded for display, such as "cpu=1,memory=1.5Gi".
std::string amounts_text(const api::Quantities& amounts);
// The node's STATUS column, such as "Ready,SchedulingDisabled".
std::string state_of(const api::NodeStatus& node);
// The number of replicas in each group, such as "eu=6,us=3". Only the first few groups are listed.
std::string groups_text(const api::WorkloadStatus& workload);

// Prints a line such as "workload/web created" for each change, then a dry run's table of nodes.
// With -o json it prints JSON instead.
void print_changes(const Arguments& arguments, const api::Changes& changes);

}  // namespace allot::cli
