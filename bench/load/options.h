// What the load generator is asked to do. main.cpp describes each field as a command-line option.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace sluice::bench {

enum class Wire : std::uint8_t { resp2, resp3, text, meta, binary };
enum class Popularity : std::uint8_t { uniform, zipf, sequential };

struct LoadOptions {
  std::string address;
  std::string tls_ca;
  Wire wire = Wire::resp2;

  std::size_t connections = 1;
  std::size_t pipeline = 1;
  std::size_t width = 1;
  bool transactions = false;
  bool reconnect = false;
  double rate = 0;

  std::uint32_t keys = 100'000;
  std::size_t key_size = 16;
  std::size_t value_size = 100;
  Popularity popularity = Popularity::uniform;
  double writes = 0.1;
  double absent = 0;
  bool cache_aside = false;
  double query_seconds = 0;
  std::uint64_t seed = 1;

  double warm_up = 0;
  double seconds = 1;
  std::uint64_t requests = 0;
  double slice = 0;
  bool handshake = false;
};

// Runs the load and prints its results as JSON. Throws when the run cannot go on.
void generate_load(const LoadOptions& options);

}  // namespace sluice::bench
