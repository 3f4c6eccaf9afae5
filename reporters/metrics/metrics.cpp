#include "reporters/metrics/metrics.h"

#include <prometheus/text_serializer.h>

#include "lib/log/log.h"

namespace allot::reporters {

void Metrics::begin(const char* name, const char* help, prometheus::MetricType type) {
  families_.push_back({name, help, type, {}});
}

void Metrics::add(MetricLabels labels, double value) {
  prometheus::ClientMetric& metric = families_.back().metric.emplace_back();
  metric.label = std::move(labels);
  metric.gauge.value = metric.counter.value = value;
}

void Metrics::add_amount(const std::string& resource, Amount amount, MetricLabels labels) {
  labels.push_back({"resource", resource});
  add(std::move(labels), static_cast<double>(amount.count()) / (resource == kCpu ? 1000 : 1));
}

void Metrics::add_amounts(const Resources& resources, const MetricLabels& labels) {
  for (const auto& [resource, amount] : resources) add_amount(resource, amount, labels);
}

void Metrics::add_dropped_log_lines(const char* name) {
  begin(name, "Log lines dropped while the reader was stuck.", prometheus::MetricType::Counter);
  add({}, static_cast<double>(dropped_log_lines()));
}

std::string Metrics::text() const { return prometheus::TextSerializer{}.Serialize(families_); }

}  // namespace allot::reporters
