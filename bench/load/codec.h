// A wire protocol as the load generator sees it: requests to spell, and replies cut into neutral tokens.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string_view>

#include "bench/bytes.h"
#include "bench/load/dataset.h"

namespace sluice::bench {

struct Token {
  enum class Kind : std::uint8_t { incomplete, acknowledgement, array, hit, miss, end, error };
  Kind kind = Kind::incomplete;
  std::string_view bytes;  // a hit's value, an array's length, or an error's text
  std::string_view key;    // of a hit, in replies that leave out the misses
};

// What the reply to one request holds, in this order.
struct Expectation {
  std::uint32_t acknowledgements = 0;
  std::uint32_t array_size = 0;  // 0 when there is no array
  std::uint32_t keys = 0;
  bool has_end = false;  // hits name their keys, misses are left out, and a token ends the reply
};

class Codec {
 public:
  explicit Codec(const Dataset& dataset) : dataset_(dataset) {}
  virtual ~Codec() = default;

  virtual Expectation read(Buffer& output, std::span<const std::uint32_t> keys) const = 0;
  virtual Expectation write(Buffer& output, std::uint32_t key) const = 0;
  // Writes a key and reads it back, atomically.
  virtual Expectation transaction(Buffer&, std::uint32_t) const {
    throw std::invalid_argument("only Redis has transactions");
  }
  // Removes a token from `input`, of which an incomplete one may take any part.
  virtual Token take_token(std::string_view& input) const = 0;

 protected:
  const Dataset& dataset() const { return dataset_; }

  static Token take_hit(std::string_view& input, std::size_t size, std::string_view key = {}) {
    const auto value = take_body(input, size);
    return value ? Token{Token::Kind::hit, *value, key} : Token{};
  }

 private:
  const Dataset& dataset_;
};

std::unique_ptr<Codec> make_resp_codec(const Dataset& dataset, Wire version);
std::unique_ptr<Codec> make_text_codec(const Dataset& dataset);
std::unique_ptr<Codec> make_meta_codec(const Dataset& dataset);
std::unique_ptr<Codec> make_binary_codec(const Dataset& dataset);

}  // namespace sluice::bench
