// Puts OpenSSL on the request path's allocator. All that it holds then counts toward `limits.memory`, and the
// buffers that it takes and gives back for each record are reused.
#pragma once

#include <cstddef>
#include <functional>

namespace sluice::net {

// With its header it just fills one of the allocator's pieces.
inline constexpr std::size_t tls_read_buffer = std::size_t{64} * 1024 - 64;

// Must come before any other use of OpenSSL.
void count_tls_memory();
// What OpenSSL allocates in `work` belongs with the program's code, and is not counted.
void without_counting_tls_memory(const std::function<void()>& work);

}  // namespace sluice::net
