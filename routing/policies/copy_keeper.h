// Makes and removes a pool's hot-key copies.
#pragma once

#include <memory>

#include "routing/core/router.h"
#include "routing/core/task.h"
#include "routing/policies/copies.h"

namespace sluice::routing {

class CopyKeeper {
 public:
  // `widest` covers every route that makes copies on these servers.
  CopyKeeper(Host& host, Pool& pool, const config::HotKeys& widest)
      : loop_(host.loop),
        pool_(pool),
        dialect_(pool.dialect()),
        widest_(widest),
        ledger_(host.shared.registry.obtain<CopyLedger>("")) {}

  // The owner, which has rank 0, and then the servers of the copies.
  [[nodiscard]] Vector<Server*> servers_of(std::string_view key) const;
  [[nodiscard]] Bytes copy_name(std::string_view key) const { return dialect_.sibling("copy", key); }
  [[nodiscard]] CopyLedger& ledger() const { return *ledger_; }

  // A read of the marker that says, on the owner, that some proxy may have made copies.
  [[nodiscard]] Request ask_marker(const Request& subject) const;
  // A copy that cannot be removed is distrusted instead. The result is whether all were removed.
  Task<bool> remove_all(const Request& subject) const;
  // Adds the reply to `read` to the copy on `holder`, to live at most `ttl`.
  Task<bool> fill(Request read, Server& owner, Server& holder, Duration ttl) const;

 private:
  // Past this, even a server that counts whole seconds has let a copy go.
  [[nodiscard]] Duration outlives_copies() const { return widest_.ttl + 2s; }

  Loop& loop_;
  Pool& pool_;
  const Dialect& dialect_;
  const config::HotKeys& widest_;
  std::shared_ptr<CopyLedger> ledger_;
};

}  // namespace sluice::routing
