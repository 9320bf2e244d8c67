// A binary client's packets: the text commands that they become, and the packets that come back.
#include <gmock/gmock.h>

#include "tests/unit/proxy/memcached_rig.h"

namespace sluice::memcached::rig {
namespace {

using namespace std::string_literals;

std::string big_endian(std::uint64_t number, int size) {
  std::string bytes;
  while (size-- > 0) bytes += static_cast<char>(number >> (8 * size));
  return bytes;
}

struct Fields {
  std::uint16_t status = 0;
  std::string extras;
  std::string key;
  std::string value;
  std::uint64_t token = 0;
};

std::string packet(char magic, char opcode, const Fields& fields) {
  const std::string body = fields.extras + fields.key + fields.value;
  return std::string{magic, opcode} + big_endian(fields.key.size(), 2) + big_endian(fields.extras.size(), 1) +
         '\0' + big_endian(fields.status, 2) + big_endian(body.size(), 4) + "opaq" +
         big_endian(fields.token, 8) + body;
}
std::string asks(char opcode, const Fields& fields = {}) { return packet('\x80', opcode, fields); }
std::string says(char opcode, const Fields& fields = {}) { return packet('\x81', opcode, fields); }

std::string storage_extras(std::uint32_t flags, std::uint32_t expiry) {
  return big_endian(flags, 4) + big_endian(expiry, 4);
}

TEST(MemcachedBinary, Retrieves) {
  const std::string hit = "VALUE a 7 2 9\r\nhi\r\nEND\r\n";
  const std::string flags = big_endian(7, 4);
  play({
      {asks(0x00, {.key = "a"}), "gets a\r\n", hit, says(0x00, {.extras = flags, .value = "hi", .token = 9})},
      {asks(0x0d, {.key = "a"}), "gets a\r\n", hit, says(0x0d, {0, flags, "a", "hi", 9})},
      {asks(0x00, {.key = "a"}), "gets a\r\n", "END\r\n", says(0x00, {.status = 1, .value = "Not found"})},
      {asks(0x0c, {.key = "a"}), "gets a\r\n", "END\r\n", says(0x0c, {.status = 1, .key = "a"})},
      {asks(0x09, {.key = "a"}) + asks(0x0a), "gets a\r\n", "END\r\n", says(0x0a)},
      {asks(0x1c, {.extras = big_endian(0xffffffff, 4), .key = "a"}), "gats 2147483647 a\r\n", hit,
       says(0x1c, {.extras = flags, .token = 9})},
      {asks(0x0c, {.key = "a b"}), "mg YSBi b v f c\r\n", "VA 2 f7 c9\r\nhi\r\n",
       says(0x0c, {0, flags, "a b", "hi", 9})},
      {asks(0x09, {.key = "a"}), "gets a\r\n", "SERVER_ERROR busy\r\n",
       says(0x09, {.status = 0x84, .value = "SERVER_ERROR busy"})},
  });
}

TEST(MemcachedBinary, StoresAndDeletes) {
  const Fields item{.extras = storage_extras(7, 60), .key = "a", .value = "x"};
  const Fields guarded{.extras = storage_extras(0, 0), .key = "a", .value = "x", .token = 4};
  play({
      {asks(0x01, item), "ms a 1 c F7 T60\r\nx\r\n", "HD c5\r\n", says(0x01, {.token = 5})},
      {asks(0x11, item), "set a 7 60 1\r\nx\r\n", "STORED\r\n", ""},
      {asks(0x12, item), "add a 7 60 1\r\nx\r\n", "NOT_STORED\r\n",
       says(0x12, {.status = 2, .value = "Data exists for key."})},
      {asks(0x03, item), "ms a 1 c F7 T60 MR\r\nx\r\n", "NS c0\r\n",
       says(0x03, {.status = 1, .value = "Not found"})},
      {asks(0x02, guarded), "ms a 1 c C4\r\nx\r\n", "EX c0\r\n",
       says(0x02, {.status = 2, .value = "Data exists for key."})},
      {asks(0x19, {.key = "a", .value = "x", .token = 4}), "ms a 1 C4 MA\r\nx\r\n", "NS\r\n",
       says(0x19, {.status = 5, .value = "Not stored."})},
      {asks(0x04, {.key = "a"}), "delete a\r\n", "DELETED\r\n", says(0x04)},
      {asks(0x14, {.key = "a", .token = 4}), "md a C4\r\n", "HD\r\n", ""},
  });
}

TEST(MemcachedBinary, Counts) {
  const std::string by_two_from_five = big_endian(2, 8) + big_endian(5, 8);
  play({
      {asks(0x05, {.extras = by_two_from_five + big_endian(60, 4), .key = "a"}), "ma a v c D2 N60 J5\r\n",
       "VA 1 c3\r\n5\r\n", says(0x05, {.value = big_endian(5, 8), .token = 3})},
      {asks(0x16, {.extras = by_two_from_five + big_endian(0xffffffff, 4), .key = "a"}), "ma a v c D2 MD\r\n",
       "CLIENT_ERROR cannot increment or decrement non-numeric value\r\n",
       says(0x16, {.status = 6, .value = "Non-numeric server-side value for incr or decr"})},
  });
}

TEST(MemcachedBinary, OnlyAnOversizedSetDeletesTheOldValue) {
  Fields item{.extras = storage_extras(0, 0), .key = "a", .value = std::string(Proxy::request_size, 'x')};
  const Fields too_large{.status = 3, .value = "Too large."};
  Proxy proxy;
  EXPECT_EQ(proxy.forwarded(asks(0x11, item) + asks(0x02, item) + asks(0x0a)), "delete a\r\n");
  EXPECT_EQ(proxy.presented("NOT_FOUND\r\n"), says(0x11, too_large) + says(0x02, too_large) + says(0x0a));

  item.value.resize(Proxy::request_size * 3 / 4);
  EXPECT_TRUE(proxy.forwarded(asks(0x02, item)).starts_with("add a "));
  EXPECT_EQ(proxy.presented("SERVER_ERROR object too large for cache\r\n"), says(0x02, too_large));
}

TEST(MemcachedBinary, HangsUpWhereAServerWould) {
  const Fields invalid{.status = 4, .value = "Invalid arguments"};
  const std::vector<std::pair<std::string, std::string>> last_words{
      {asks(0x00), says(0x00, invalid)},
      {asks(0x00, {.key = std::string(251, 'k')}), says(0x00, invalid)},
      {asks(0x01, {.key = "a"}), says(0x01, invalid)},
      {asks(0x0a) + says(0x0a), says(0x0a)},
      {asks(0x07), says(0x07)},
      {asks(0x17), ""},
  };
  for (const auto& [request, reply] : last_words) {
    Proxy proxy;
    EXPECT_EQ(proxy.answered(request + asks(0x0a)), reply);
    EXPECT_TRUE(proxy.client.closed());
  }
}

TEST(MemcachedBinary, AnswersKeylessOperations) {
  Proxy proxy;
  EXPECT_EQ(proxy.answered(asks(0x55, {.value = "body"}) + asks(0x0a)),
            says(0x55, {.status = 0x81, .value = "Unknown command"}) + says(0x0a));
  EXPECT_THAT(proxy.answered(asks(0x10)),
              testing::AllOf(testing::HasSubstr(says(0x10, {.key = "curr_connections", .value = "1"})),
                             testing::EndsWith(says(0x10))));
  EXPECT_THAT(proxy.answered(asks(0x18)), testing::HasSubstr("allow_flush"));
}

TEST(MemcachedBinary, ServesNothingBeforeALogin) {
  const std::string auth = "auth: {user: ann, password: pw},";
  const Fields denied{.status = 0x20, .value = "Auth failure."};
  Proxy stranger(auth);
  EXPECT_EQ(stranger.answered(asks(0x00, {.key = "a"})), says(0x00, denied));
  EXPECT_TRUE(stranger.client.closed());

  Proxy proxy(auth);
  EXPECT_EQ(proxy.answered(asks(0x20)), says(0x20, {.value = "PLAIN"}));
  for (const std::string& wrong : {"\0ann\0no"s, "ann\0pw"s, "pw"s}) {
    EXPECT_EQ(proxy.answered(asks(0x21, {.key = "PLAIN", .value = wrong})), says(0x21, denied));
  }
  EXPECT_EQ(proxy.answered(asks(0x21, {.key = "PLAIN", .value = "\0ann\0pw"s})),
            says(0x21, {.value = "Authenticated"}));
  EXPECT_EQ(proxy.forwarded(asks(0x00, {.key = "a"})), "gets a\r\n");
}

}  // namespace
}  // namespace sluice::memcached::rig
