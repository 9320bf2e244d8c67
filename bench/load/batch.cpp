// Draws requests and holds their replies to what was asked.
#include "bench/load/batch.h"

namespace sluice::bench {
namespace {

std::unique_ptr<Codec> make_codec(const Dataset& dataset, Wire wire) {
  if (wire == Wire::text) return make_text_codec(dataset);
  if (wire == Wire::meta) return make_meta_codec(dataset);
  if (wire == Wire::binary) return make_binary_codec(dataset);
  return make_resp_codec(dataset, wire);
}

void require(bool holds, const char* fault) {
  if (!holds) [[unlikely]] {
    throw std::runtime_error(std::string("wrong reply: ") + fault);
  }
}

}  // namespace

Workload::Workload(const LoadOptions& load_options)
    : options(load_options), dataset(options), chooser(options), codec(make_codec(dataset, options.wire)) {}

void Batch::reset() {
  requests_.clear();
  keys_.clear();
  next_request_ = next_key_ = 0;
}

void Batch::draw(Buffer& output, std::size_t requests) {
  const auto& options = workload_.options;
  const auto& codec = *workload_.codec;
  auto& chooser = workload_.chooser;
  reset();
  while (requests_.size() < requests) {
    if (options.transactions) {
      requests_.push_back(codec.transaction(output, keys_.emplace_back(chooser.next_key())));
    } else if (chooser.chance(options.writes)) {
      requests_.push_back(codec.write(output, chooser.next_key()));
    } else {
      for (std::size_t drawn = 0; drawn < options.width; ++drawn) {
        // Numbers from `options.keys` up are never written.
        keys_.push_back(chooser.next_key() + (chooser.chance(options.absent) ? options.keys : 0));
      }
      requests_.push_back(codec.read(output, std::span(keys_).last(options.width)));
    }
  }
}

void Batch::fill_misses(Buffer& output) {
  reset();
  for (const auto key : missed_) requests_.push_back(workload_.codec->write(output, key));
  workload_.tally.counts.queries += missed_.size();
  missed_.clear();
}

bool Batch::check(Buffer& input) {
  for (auto rest = input.view(); !rest.empty();) {
    const Token token = workload_.codec->take_token(rest);
    if (token.kind == Token::Kind::incomplete) break;
    require(!done(), "nothing was asked");
    if (token.kind == Token::Kind::error) {
      if (workload_.tally.first_error.empty()) workload_.tally.first_error = token.bytes.substr(0, 200);
      return false;
    }
    Expectation& expected = requests_[next_request_];
    accept(token, expected);
    if (expected.acknowledgements == 0 && expected.keys == 0 && !expected.has_end) {
      ++next_request_;
      ++workload_.tally.counts.requests;
    }
    input.consume(input.view().size() - rest.size());
  }
  return true;
}

void Batch::accept(const Token& token, Expectation& expected) {
  if (token.kind == Token::Kind::acknowledgement) {
    require(expected.acknowledgements > 0, "a read was acknowledged like a write");
    --expected.acknowledgements;
    return;
  }
  if (token.kind == Token::Kind::array) {
    require(expected.array_size > 0 && leading_number(token.bytes) == expected.array_size,
            "an array's length");
    expected.array_size = 0;
    return;
  }
  require(expected.acknowledgements == 0 && expected.array_size == 0, "a value came too early");
  if (token.kind == Token::Kind::hit) {
    accept_hit(token, expected);
  } else if (token.kind == Token::Kind::miss) {
    require(!expected.has_end, "a quiet read reported a miss");
    count_miss(expected);
  } else {
    require(expected.has_end, "an end marker");
    while (expected.keys > 0) count_miss(expected);
    expected.has_end = false;
  }
}

void Batch::accept_hit(const Token& token, Expectation& expected) {
  const auto& dataset = workload_.dataset;
  while (expected.has_end && expected.keys > 0 && !dataset.is_key(token.key, keys_[next_key_]))
    count_miss(expected);
  require(expected.keys > 0, "a key that was not asked for, or out of order");
  require(dataset.is_value(token.bytes, keys_[next_key_]), "not the value of its key");
  ++next_key_;
  --expected.keys;
  ++workload_.tally.counts.hits;
}

void Batch::count_miss(Expectation& expected) {
  const auto key = keys_[next_key_++];
  --expected.keys;
  if (key >= workload_.options.keys) {
    ++workload_.tally.counts.absent;
    return;
  }
  ++workload_.tally.counts.misses;
  if (workload_.options.cache_aside) missed_.push_back(key);
}

void Batch::abandon() {
  auto& counts = workload_.tally.counts;
  for (; !done(); ++next_request_) {
    ++(requests_[next_request_].acknowledgements > 0 ? counts.write_errors : counts.read_errors);
  }
}

}  // namespace sluice::bench
