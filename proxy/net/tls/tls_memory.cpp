#include "proxy/net/tls/tls_memory.h"

#include <openssl/crypto.h>

#include <cstring>

#include "routing/core/memory.h"

namespace sluice::net {
namespace {

// OpenSSL does not say how much it frees.
struct alignas(std::max_align_t) SizeHeader {
  std::size_t size;
};

SizeHeader* header_of(void* block) { return static_cast<SizeHeader*>(block) - 1; }

void* tls_allocate(std::size_t size, const char* /*file*/, int /*line*/) {
  auto* header = static_cast<SizeHeader*>(memory::allocate(sizeof(SizeHeader) + size));
  header->size = size;
  return header + 1;
}

void tls_release(void* block, const char* /*file*/, int /*line*/) {
  if (block != nullptr) memory::release(header_of(block), sizeof(SizeHeader) + header_of(block)->size);
}

void* tls_reallocate(void* block, std::size_t size, const char* file, int line) {
  void* moved = size == 0 ? nullptr : tls_allocate(size, file, line);
  if (block != nullptr && moved != nullptr) std::memcpy(moved, block, std::min(size, header_of(block)->size));
  tls_release(block, file, line);
  return moved;
}

}  // namespace

void count_tls_memory() { ::CRYPTO_set_mem_functions(tls_allocate, tls_reallocate, tls_release); }

}  // namespace sluice::net
