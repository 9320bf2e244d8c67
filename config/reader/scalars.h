// The types of single values. Each may be written as `${NAME}`.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "config/reader/type.h"
#include "config/table.h"

namespace sluice::config {

Type<bool> flag();
Type<std::int64_t> wide_integer(std::int64_t least, std::int64_t most);
Type<double> number(double least, double most);
// "10%" is read as `whole` / 10. The sign may be left out only where `whole` is 100.
Type<double> percentage(double whole);
Type<Duration> duration(Duration least = 1ms);
Type<std::size_t> byte_size(std::size_t least);
Type<std::uint32_t> file_mode();
Type<Address> address();

Type<std::string> any_text();
Type<std::string> some_text();  // not empty
Type<std::string> host_name();
Type<std::string> command_name();  // read in upper case
Type<std::string> directory();
// A file that must be readable, and is watched for changes: its name, or the one line in it.
Type<std::string> watched_file();
Type<std::string> watched_file_content();

Type<std::int64_t> word_index(const std::vector<std::string_view>& words);
// The pattern of the `${NAME}` that any scalar may be, which the schemas refer to.
json::object variable_schema();

template <class T>
Type<T> narrowed(Type<std::int64_t> wide) {
  return {[read = std::move(wide.read)](const Place& place, T& value) {
            auto result = static_cast<std::int64_t>(value);
            read(place, result);
            value = static_cast<T>(result);
          },
          [show = std::move(wide.show)](const T& value) { return show(static_cast<std::int64_t>(value)); },
          std::move(wide.schema)};
}

template <class T>
Type<T> integer(std::int64_t least, std::int64_t most) {
  return narrowed<T>(wide_integer(least, most));
}

// `words` are in the order of the enumerators.
template <class Enum>
Type<Enum> one_of(const std::vector<std::string_view>& words) {
  return narrowed<Enum>(word_index(words));
}

}  // namespace sluice::config
