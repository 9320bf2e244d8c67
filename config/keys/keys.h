// Every key of the route table, described once.
#pragma once

#include "config/reader/scalars.h"
#include "config/table.h"

namespace sluice::config {

const Type<Table>& table_type();
Type<Pool> pool_type();
Type<Listener> listener_type();
Type<Route> route_type();

// Credentials, or `none`.
Type<std::optional<Auth>> auth_type();
Type<std::optional<Tls>> pool_tls_type();
Type<std::optional<Tls>> listener_tls_type();

// Refuses those of `keys` that are present at `place`.
void refuse_keys(const Place& place, std::initializer_list<std::string_view> keys, std::string_view mistake);
// Refuses the mapping unless it has exactly one of `keys`.
void require_one_of(const Place& place, std::initializer_list<std::string_view> keys);

}  // namespace sluice::config
