// Turns lists of rows into metric families, a batch of rows at a time, with prometheus-cpp's serializer.
#pragma once

#include <prometheus/metric_family.h>

#include <functional>
#include <string_view>
#include <vector>

#include "proxy/admin/document.h"
#include "proxy/admin/survey.h"

namespace sluice::admin {

using Labels = std::vector<prometheus::ClientMetric::Label>;
using prometheus::MetricType;

// Takes the samples of one row.
class Samples {
 public:
  Samples(prometheus::MetricFamily& family, Labels row_labels)
      : family_(family), labels_(std::move(row_labels)) {}

  template <class Number>
  void add(Number value, const Labels& more = {}) {
    auto& sample = append(more);
    sample.counter.value = sample.gauge.value = static_cast<double>(value);
  }
  void add(const Latency& latency);

 private:
  prometheus::ClientMetric& append(const Labels& more);

  prometheus::MetricFamily& family_;
  Labels labels_;
};

// Appends the family's samples, after its HELP and TYPE lines if `with_heading`.
void serialize_family(prometheus::MetricFamily family, bool with_heading, std::string& out);

// The families that have a series, or a few, for each of some rows.
template <class Row>
class Families {
 public:
  using Read = std::function<void(const Row&, Samples&)>;
  using Label = Labels (*)(const Row&);

  Families(Document& document, std::shared_ptr<const std::vector<Row>> rows, Label label)
      : document_(document), rows_(std::move(rows)), label_(label) {}

  void counter(const char* name, const char* help, Read read) {
    add(MetricType::Counter, name, help, std::move(read));
  }
  void gauge(const char* name, const char* help, Read read) {
    add(MetricType::Gauge, name, help, std::move(read));
  }

  // A histogram is 21 series, so in a long list only the rows that have seen a request get one.
  void histogram(const char* name, const char* help, Latency (*read)(const Row&)) {
    constexpr std::size_t long_list = 256;
    add(MetricType::Histogram, name, help,
        [read, with_idle = rows_->size() <= long_list](const Row& row, Samples& samples) {
          if (const auto latency = read(row); with_idle || latency.count != 0) samples.add(latency);
        });
  }

 private:
  void add(MetricType type, const char* name, const char* help, Read read) {
    document_.add(rows_->size(), [type, name, help, read = std::move(read), rows = rows_, label = label_](
                                     std::size_t first, std::size_t last, std::string& out) {
      prometheus::MetricFamily family{name, help, type, {}};
      for (std::size_t i = first; i < last; ++i) {
        Samples samples(family, label((*rows)[i]));
        read((*rows)[i], samples);
      }
      serialize_family(std::move(family), first == 0, out);
    });
  }

  Document& document_;
  std::shared_ptr<const std::vector<Row>> rows_;
  Label label_;
};

}  // namespace sluice::admin
