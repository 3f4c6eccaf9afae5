#pragma once

#include <memory>

#include "reporters/reporter.h"

namespace allot::reporters {

// Serves /metrics at `address`, such as "127.0.0.1:9810". Throws if it cannot listen there.
std::unique_ptr<Reporter> serve_metrics(const std::string& address);

// Keeps a file for node_exporter's textfile collector. Throws if its folder is missing.
std::unique_ptr<Reporter> write_metrics(const std::string& path, Done on_written);

}  // namespace allot::reporters
