// The layout of the binary protocol's packets.
#pragma once

#include <boost/endian/buffers.hpp>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace sluice::memcached {

inline constexpr std::uint8_t request_magic = 0x80;
inline constexpr std::uint8_t response_magic = 0x81;

// A quiet opcode stands for the same operation as its loud twin.
enum class Operation : std::uint8_t {
  unknown,
  get,
  get_and_touch,
  touch,
  set,
  add,
  replace,
  append,
  prepend,
  remove,
  increment,
  decrement,
  quit,
  flush,
  noop,
  version,
  stat,
  list_mechanisms,
  authenticate,
};

struct Opcode {
  Operation operation = Operation::unknown;
  bool quiet = false;
  bool returns_key = false;
};

constexpr Opcode meaning_of(std::uint8_t opcode) {
  using enum Operation;
  switch (opcode) {
    case 0x00: return {get};
    case 0x01: return {set};
    case 0x02: return {add};
    case 0x03: return {replace};
    case 0x04: return {remove};
    case 0x05: return {increment};
    case 0x06: return {decrement};
    case 0x07: return {quit};
    case 0x08: return {flush};
    case 0x09: return {get, true};
    case 0x0a: return {noop};
    case 0x0b: return {version};
    case 0x0c: return {get, false, true};
    case 0x0d: return {get, true, true};
    case 0x0e: return {append};
    case 0x0f: return {prepend};
    case 0x10: return {stat};
    case 0x11: return {set, true};
    case 0x12: return {add, true};
    case 0x13: return {replace, true};
    case 0x14: return {remove, true};
    case 0x15: return {increment, true};
    case 0x16: return {decrement, true};
    case 0x17: return {quit, true};
    case 0x18: return {flush, true};
    case 0x19: return {append, true};
    case 0x1a: return {prepend, true};
    case 0x1c: return {touch};
    case 0x1d: return {get_and_touch};
    case 0x1e: return {get_and_touch, true};
    case 0x20: return {list_mechanisms};
    case 0x21:
    case 0x22: return {authenticate};
    case 0x23: return {get_and_touch, false, true};
    case 0x24: return {get_and_touch, true, true};
    default: return {};
  }
}

// A status, and the words that a server sends with it.
struct Status {
  std::uint16_t code = 0;
  std::string_view text;
};

namespace status {
inline constexpr Status not_found{0x01, "Not found"};
inline constexpr Status exists{0x02, "Data exists for key."};
inline constexpr Status too_large{0x03, "Too large."};
inline constexpr Status invalid{0x04, "Invalid arguments"};
inline constexpr Status not_stored{0x05, "Not stored."};
inline constexpr Status not_a_number{0x06, "Non-numeric server-side value for incr or decr"};
inline constexpr Status denied{0x20, "Auth failure."};
inline constexpr Status unknown_command{0x81, "Unknown command"};
inline constexpr Status out_of_memory{0x82, "Out of memory allocating item"};
inline constexpr std::uint16_t internal_error = 0x84;
inline constexpr std::uint16_t temporary_failure = 0x86;
}  // namespace status

struct PacketHeader {
  std::uint8_t magic;
  std::uint8_t opcode;
  boost::endian::big_uint16_buf_t key_size;
  std::uint8_t extras_size;
  std::uint8_t data_type;
  boost::endian::big_uint16_buf_t status;
  boost::endian::big_uint32_buf_t body_size;  // extras, key and value
  boost::endian::big_uint32_buf_t opaque;
  boost::endian::big_uint64_buf_t token;
};
static_assert(sizeof(PacketHeader) == 24);

// The extras of set, add and replace.
struct StorageExtras {
  boost::endian::big_uint32_buf_t flags;
  boost::endian::big_uint32_buf_t expiry;
};

// The extras of increment and decrement.
struct CounterExtras {
  boost::endian::big_uint64_buf_t delta;
  boost::endian::big_uint64_buf_t initial;
  boost::endian::big_uint32_buf_t expiry;  // all ones: do not create the counter
};

// `bytes` holds at least a Layout.
template <class Layout>
Layout read_layout(std::string_view bytes) {
  Layout layout{};
  std::memcpy(&layout, bytes.data(), sizeof layout);
  return layout;
}

template <class Layout>
std::string_view bytes_of(const Layout& layout) {
  return {reinterpret_cast<const char*>(&layout), sizeof layout};
}

}  // namespace sluice::memcached
