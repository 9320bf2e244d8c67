#include "proxy/protocol/memcached/text/meta_flags.h"

#include "proxy/protocol/memcached/keys.h"

namespace sluice::memcached {

MetaFlags::MetaFlags(std::string_view key, Words flags) {
  // E and x came after 1.6.18, which refuses them itself and stays in step.
  constexpr FlagSet known = "bcfhklqstuvxCDEFIJLMNOPRT";
  bool given_up = false;
  for (auto flag = flags.next(); !flag.empty(); flag = flags.next()) {
    ++count;
    if (given_up) continue;
    const char letter = flag.front();
    if (has(letter) || !known.has(letter)) {
      const bool repeated = has(letter) || static_cast<unsigned char>(letter) >= 127;
      error = repeated ? "CLIENT_ERROR duplicate flag\r\n" : "CLIENT_ERROR invalid flag\r\n";
      given_up = true;
    } else {
      add(letter);
      read(key, flag);
    }
  }
}

void MetaFlags::read(std::string_view key, std::string_view flag) {
  constexpr std::string_view bad_token = "CLIENT_ERROR bad token in command line format\r\n";
  const std::string_view argument = flag.substr(1);
  switch (flag.front()) {
    case 'b':
      decoded_key = decode_base64_key(key).value_or(Bytes());
      if (decoded_key.empty()) error = "CLIENT_ERROR error decoding key\r\n";
      break;
    case 'N':
    case 'R':
    case 'T':
      if (!client_number<std::int32_t>(argument)) error = bad_token;
      break;
    case 'C':
      if (!client_number<std::uint64_t>(argument)) error = bad_token;
      break;
    case 'D':
      if (!client_number<std::uint64_t>(argument)) error = "CLIENT_ERROR invalid numeric delta value\r\n";
      break;
    case 'J':
      if (!client_number<std::uint64_t>(argument)) error = "CLIENT_ERROR invalid numeric initial value\r\n";
      break;
    case 'F':
      if (!client_number<std::uint32_t>(argument) && error.empty()) error = bad_format;
      break;
    case 'M':
      if (argument.size() == 1) {
        mode = argument.front();
      } else {
        error = "CLIENT_ERROR incorrect length for M token\r\n";
      }
      break;
    case 'O': opaque = flag; break;
    default: break;
  }
}

}  // namespace sluice::memcached
