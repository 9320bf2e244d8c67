// A route table being put together by an importer.
#pragma once

#include <boost/json/value.hpp>
#include <set>
#include <string>
#include <string_view>

#include "config/import/import.h"
#include "config/table.h"

namespace sluice::config {

namespace json = boost::json;

// `text` written so that the loader finds no `${NAME}` in it.
std::string literal(std::string_view text);

class Draft {
 public:
  json::object pools;
  json::object listeners;

  // A name like `wanted` that a table allows and that has not been given out yet.
  std::string claim_name(std::string_view wanted);
  void note(std::string_view where, std::string_view text);

  // Why the loader would refuse the table; empty when it would not.
  [[nodiscard]] std::string refusal() const;
  // Throws Error, with the notes, unless the table loads.
  [[nodiscard]] Imported finish(const std::string& path);

 private:
  [[nodiscard]] std::string yaml() const;
  [[nodiscard]] Table table() const;

  std::set<std::string> names_;
  std::set<std::string> noted_;
  std::vector<std::string> notes_;
};

}  // namespace sluice::config
