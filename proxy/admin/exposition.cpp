#include "proxy/admin/exposition.h"

#include <prometheus/text_serializer.h>

#include <limits>

namespace sluice::admin {

prometheus::ClientMetric& Samples::append(const Labels& more) {
  auto& sample = family_.metric.emplace_back();
  sample.label = labels_;
  sample.label.insert(sample.label.end(), more.begin(), more.end());
  return sample;
}

void Samples::add(const Latency& latency) {
  auto& histogram = append({}).histogram;
  histogram.sample_sum = latency.seconds;
  for (std::size_t i = 0; i < latency.buckets.size(); ++i) {
    histogram.sample_count += latency.buckets[i];
    histogram.bucket.push_back({histogram.sample_count, Latency::upper_bound_seconds(i)});
  }
  histogram.bucket.back().upper_bound = std::numeric_limits<double>::infinity();
}

void serialize_family(prometheus::MetricFamily family, bool with_heading, std::string& out) {
  std::vector<prometheus::MetricFamily> families;
  families.push_back(std::move(family));
  const auto text = prometheus::TextSerializer().Serialize(families);
  std::string_view rest = text;
  while (!with_heading && rest.starts_with('#')) rest.remove_prefix(rest.find('\n') + 1);
  out += rest;
}

}  // namespace sluice::admin
