// Named objects that outlive a route table for as long as its successors ask for them again.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <typeindex>
#include <utility>

namespace sluice::routing {

class Registry {
 public:
  // The live T of this name, or else a new one made from `arguments`. Any thread may ask.
  template <class T, class... Arguments>
  std::shared_ptr<T> obtain(std::string name, Arguments&&... arguments) {
    const std::scoped_lock lock(mutex_);
    auto& slot = objects_[{typeid(T), std::move(name)}];
    auto object = std::static_pointer_cast<T>(slot.lock());
    if (!object) slot = object = std::make_shared<T>(std::forward<Arguments>(arguments)...);
    return object;
  }

  void forget_unused() {
    const std::scoped_lock lock(mutex_);
    std::erase_if(objects_, [](const auto& entry) { return entry.second.expired(); });
  }

 private:
  std::mutex mutex_;
  std::map<std::pair<std::type_index, std::string>, std::weak_ptr<void>> objects_;
};

}  // namespace sluice::routing
