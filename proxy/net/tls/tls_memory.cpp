#include "proxy/net/tls/tls_memory.h"

#include <openssl/crypto.h>

#include <cstring>

#include "routing/core/memory.h"

namespace sluice::net {
namespace {

// OpenSSL does not say how much it frees.
struct alignas(std::max_align_t) SizeHeader {
  std::size_t size;
  bool counted;
};

thread_local bool counting_tls_memory = true;

SizeHeader* header_of(void* block) { return static_cast<SizeHeader*>(block) - 1; }

void* tls_allocate(std::size_t size, const char* /*file*/, int /*line*/) {
  const std::size_t whole = sizeof(SizeHeader) + size;
  auto* header =
      static_cast<SizeHeader*>(counting_tls_memory ? memory::allocate(whole) : ::operator new(whole));
  *header = {size, counting_tls_memory};
  return header + 1;
}

void tls_release(void* block, const char* /*file*/, int /*line*/) {
  if (block == nullptr) return;
  SizeHeader* header = header_of(block);
  header->counted ? memory::release(header, sizeof(SizeHeader) + header->size) : ::operator delete(header);
}

void* tls_reallocate(void* block, std::size_t size, const char* file, int line) {
  void* moved = size == 0 ? nullptr : tls_allocate(size, file, line);
  if (block != nullptr && moved != nullptr) std::memcpy(moved, block, std::min(size, header_of(block)->size));
  tls_release(block, file, line);
  return moved;
}

}  // namespace

void count_tls_memory() { ::CRYPTO_set_mem_functions(tls_allocate, tls_reallocate, tls_release); }

void without_counting_tls_memory(const std::function<void()>& work) {
  counting_tls_memory = false;
  work();
  counting_tls_memory = true;
}

}  // namespace sluice::net
