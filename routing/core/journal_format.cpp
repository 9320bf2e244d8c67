#include "routing/core/journal_format.h"

#include <zlib.h>

#include <boost/endian/buffers.hpp>
#include <cstring>
#include <optional>
#include <stdexcept>

namespace sluice::routing::journal_format {
namespace {

struct RecordHead {
  boost::endian::little_uint32_buf_t name_size;
  boost::endian::little_uint16_buf_t database;
  boost::endian::little_uint32_buf_t name_checksum;
  boost::endian::little_uint32_buf_t head_checksum;  // of the three fields above
};

std::uint32_t checksum(const void* data, std::size_t size) {
  return static_cast<std::uint32_t>(crc32_z(0, static_cast<const Bytef*>(data), size));
}

std::uint32_t checksum(const RecordHead& head) {
  return checksum(&head, sizeof head - sizeof head.head_checksum);
}

std::optional<RecordHead> head_at_start(std::string_view bytes) {
  RecordHead head{};
  if (bytes.size() < sizeof head) return std::nullopt;
  std::memcpy(&head, bytes.data(), sizeof head);
  return checksum(head) == head.head_checksum.value() ? std::optional(head) : std::nullopt;
}

std::optional<JournalKey> record_at_start(std::string_view bytes) {
  const auto head = head_at_start(bytes);
  if (!head) return std::nullopt;
  const std::string_view name = bytes.substr(sizeof(RecordHead), head->name_size.value());
  if (name.size() != head->name_size.value()) return std::nullopt;
  if (checksum(name.data(), name.size()) != head->name_checksum.value()) return std::nullopt;
  return JournalKey{head->database.value(), std::string(name)};
}

}  // namespace

std::string encode(const JournalKey& key) {
  RecordHead head{};
  head.name_size = static_cast<std::uint32_t>(key.name.size());
  head.database = key.database;
  head.name_checksum = checksum(key.name.data(), key.name.size());
  head.head_checksum = checksum(head);
  return std::string(reinterpret_cast<const char*>(&head), sizeof head) + key.name;
}

std::size_t decode(std::string_view content, const std::function<void(JournalKey)>& take) {
  if (content.size() < header.size() && header.starts_with(content)) return 0;
  if (!content.starts_with(header)) throw std::runtime_error("it is not a journal of format version 1");
  std::size_t whole = header.size();
  while (auto key = record_at_start(content.substr(whole))) {
    whole += sizeof(RecordHead) + key->name.size();
    take(*std::move(key));
  }
  // A torn name may itself hold bytes that read as a record.
  const auto torn = head_at_start(content.substr(whole));
  const std::size_t skipped = torn ? sizeof(RecordHead) + torn->name_size.value() : 1;
  for (std::size_t offset = whole + skipped; offset < content.size(); ++offset) {
    if (record_at_start(content.substr(offset))) {
      throw std::runtime_error("it is damaged at byte " + std::to_string(whole));
    }
  }
  return whole;
}

}  // namespace sluice::routing::journal_format
