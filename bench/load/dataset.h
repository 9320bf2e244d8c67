// The keys, their values and the order in which they are drawn. A key and its value both follow from the
// key's number, so a reply can be checked without remembering what was written.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "bench/bytes.h"
#include "bench/load/options.h"

namespace sluice::bench {

// A key is a common stem and a tag of its own; its value is that tag and a slice of one random text.
class Dataset {
 public:
  static constexpr std::size_t tag_size = 8;

  explicit Dataset(const LoadOptions& options);

  std::size_t key_size() const { return stem_.size() + tag_size; }
  std::size_t value_size() const { return filler_size_ + tag_size; }

  void append_key(Buffer& output, std::uint32_t key) const { output.append(stem_, Tag(key).view()); }
  void append_value(Buffer& output, std::uint32_t key) const { output.append(Tag(key).view(), filler(key)); }

  bool is_key(std::string_view text, std::uint32_t key) const {
    return text.size() == key_size() && text.ends_with(Tag(key).view()) && text.starts_with(stem_);
  }
  bool is_value(std::string_view text, std::uint32_t key) const {
    return text.starts_with(Tag(key).view()) && text.substr(tag_size) == filler(key);
  }

 private:
  static constexpr std::size_t filler_offsets = 256;

  // One letter for each four bits of the scrambled number: weak hashes keep similar keys together.
  class Tag {
   public:
    explicit Tag(std::uint32_t key) {
      const std::uint64_t bits = static_cast<std::uint32_t>(key * 0x9e3779b1U);
      const std::uint64_t letters = ((bits | bits << 28) & 0x0f0f0f0f0f0f0f0fU) + 0x6161616161616161U;
      std::memcpy(text_.data(), &letters, tag_size);
    }
    std::string_view view() const { return {text_.data(), tag_size}; }

   private:
    std::array<char, tag_size> text_{};
  };

  std::string_view filler(std::uint32_t key) const {
    return {text_.data() + (key % filler_offsets), filler_size_};
  }

  std::string stem_;
  std::size_t filler_size_;
  std::string text_;
};

class Chooser {
 public:
  explicit Chooser(const LoadOptions& options);

  bool chance(double share) { return share > 0 && random() < share * 0x1p32; }

  std::uint32_t next_key() {
    if (popularity_ == Popularity::uniform) return below(keys_);
    if (popularity_ == Popularity::zipf) return zipf_quantiles_[below(zipf_quantiles_.size())];
    return drawn_++ % keys_;
  }

 private:
  // The upper half of a linear congruential generator, with Knuth's constants.
  std::uint32_t random() {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    return static_cast<std::uint32_t>(state_ >> 32);
  }
  std::uint32_t below(std::uint64_t limit) { return static_cast<std::uint32_t>((random() * limit) >> 32); }

  Popularity popularity_;
  std::uint32_t keys_;
  std::uint64_t state_;
  std::uint32_t drawn_ = 0;
  std::vector<std::uint32_t> zipf_quantiles_;
};

}  // namespace sluice::bench
