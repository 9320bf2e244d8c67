// Turns another proxy's configuration into a route table.
#pragma once

#include <string>
#include <vector>

namespace sluice::config {

struct Imported {
  std::string table;               // YAML that loads, opened by the notes as comments
  std::vector<std::string> notes;  // what was not carried over, or now works differently
};

// These throw Error. `path` names the text in it.
Imported import_twemproxy(const std::string& text, const std::string& path);
Imported import_mcrouter(const std::string& text, const std::string& path);

}  // namespace sluice::config
