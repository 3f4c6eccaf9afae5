#pragma once

#include <prometheus/metric_family.h>

#include <string>
#include <vector>

#include "resources/resource.h"

namespace allot {

using MetricFamilies = std::vector<prometheus::MetricFamily>;
using MetricLabels = std::vector<prometheus::ClientMetric::Label>;

// Prometheus metrics, one family after another.
class Metrics {
 public:
  void begin(const char* name, const char* help,
             prometheus::MetricType type = prometheus::MetricType::Gauge);
  void add(MetricLabels labels, double value);
  // In cores, bytes or a count, with the label "resource".
  void add_amount(const std::string& resource, Amount amount, MetricLabels labels = {});
  void add_amounts(const Resources& resources, const MetricLabels& labels = {});
  MetricFamilies take() { return std::move(families_); }

 private:
  MetricFamilies families_;
};

}  // namespace allot
