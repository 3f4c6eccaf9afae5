#pragma once

#include <prometheus/metric_family.h>

#include "resources/resource.h"

namespace allot::reporters {

using MetricLabels = std::vector<prometheus::ClientMetric::Label>;

// Builds Prometheus metrics. `begin` starts a metric family, and `add` adds a sample to it.
class Metrics {
 public:
  void begin(const char* name, const char* help,
             prometheus::MetricType type = prometheus::MetricType::Gauge);
  void add(MetricLabels labels, double value);
  // Adds a sample in cores, bytes or a count, with the resource's name in the label "resource".
  void add_amount(const std::string& resource, Amount amount, MetricLabels labels = {});
  void add_amounts(const Resources& resources, const MetricLabels& labels = {});
  // Adds a counter of the lines that this program's log has dropped.
  void add_dropped_log_lines(const char* name);
  // In Prometheus' text format.
  std::string text() const;

 private:
  std::vector<prometheus::MetricFamily> families_;
};

}  // namespace allot::reporters
