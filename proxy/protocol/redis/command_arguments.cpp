// What a command's arguments add to its row in the table: its keys, its effect, whether it blocks.
#include <algorithm>
#include <charconv>

#include "proxy/protocol/redis/command_table.h"
#include "proxy/protocol/redis/key_finders.h"

namespace sluice::redis {
namespace {

using key_finders::Positions;

void append_key_run(Positions& positions, std::size_t first, std::size_t end, std::size_t step = 1) {
  for (std::size_t at = first; at < end; at += step) positions.push_back(static_cast<std::uint32_t>(at));
}

void append_key_at(Positions& positions, std::size_t at) { append_key_run(positions, at, at + 1); }

bool append_counted_keys(Arguments arguments, Positions& positions, std::size_t count_at,
                         std::size_t step = 1) {
  if (count_at >= arguments.size()) return false;
  const std::string_view text = arguments[count_at];
  std::size_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  const std::size_t first = count_at + 1;
  if (error != std::errc{} || end != text.data() + text.size()) return false;
  if (count > (arguments.size() - first) / step) return false;
  append_key_run(positions, first, first + (count * step), step);
  return true;
}

// Where `option`, or failing that STREAMS, stands in a stream read; past the end when neither does. Only a
// group's and a consumer's name could be mistaken for an option: every other value is a number.
std::size_t find_stream_option(Arguments arguments, std::string_view option) {
  std::size_t at = 1;
  while (at < arguments.size() && !is_word(arguments[at], option) && !is_word(arguments[at], "STREAMS")) {
    at += is_word(arguments[at], "GROUP") ? 3U : 1U;
  }
  return at;
}

enum class SortOperand : std::uint8_t { destination, pattern };

// Calls `visit(operand, position)` for each of SORT's options that names keys. A pattern with no * names
// none.
template <typename Visit>
void visit_sort_operands(Arguments arguments, const Visit& visit) {
  for (std::size_t at = 2; at + 1 < arguments.size(); ++at) {
    if (is_word(arguments[at], "STORE")) {
      visit(SortOperand::destination, ++at);
    } else if (is_word(arguments[at], "BY") || is_word(arguments[at], "GET")) {
      if (arguments[++at].find('*') != std::string_view::npos) visit(SortOperand::pattern, at);
    }
  }
}

template <typename Visit>
void visit_radius_destinations(Arguments arguments, const Visit& visit) {
  const std::size_t first_option = is_word(arguments[0], "GEORADIUS") ? 6 : 5;
  for (std::size_t at = first_option; at + 1 < arguments.size(); ++at) {
    if (is_word(arguments[at], "STORE") || is_word(arguments[at], "STOREDIST")) visit(++at);
  }
}

// Whether every key that the pattern can name has the same hash tag, whatever replaces its *.
bool pattern_fixes_tag(std::string_view pattern, std::string_view hash_tag) {
  if (hash_tag.size() != 2) return false;
  const std::string_view fixed = pattern.substr(0, pattern.find('*'));
  const std::size_t open = fixed.find(hash_tag[0]);
  if (open == std::string_view::npos) return false;
  const std::size_t close = fixed.find(hash_tag[1], open + 1);
  return close != std::string_view::npos && close > open + 1;
}

bool set_options_only_expire(Arguments arguments) {
  return arguments.size() == 5 && is_any_word(arguments[3], {"EX", "PX", "EXAT", "PXAT"});
}

}  // namespace

namespace key_finders {

bool counted_first(Arguments arguments, Positions& positions) {
  return append_counted_keys(arguments, positions, 1);
}

bool counted_second(Arguments arguments, Positions& positions) {
  return append_counted_keys(arguments, positions, 2);
}

bool counted_pairs(Arguments arguments, Positions& positions) {
  return append_counted_keys(arguments, positions, 1, 2);
}

bool destination_then_counted(Arguments arguments, Positions& positions) {
  append_key_at(positions, 1);
  return append_counted_keys(arguments, positions, 2);
}

bool after_subcommand(Arguments arguments, Positions& positions) {
  if (arguments.size() > 2) append_key_at(positions, 2);
  return true;
}

bool streams(Arguments arguments, Positions& positions) {
  const std::size_t first = find_stream_option(arguments, "STREAMS") + 1;
  if (first >= arguments.size() || (arguments.size() - first) % 2 != 0) return false;
  append_key_run(positions, first, first + ((arguments.size() - first) / 2));
  return true;
}

bool radius_search(Arguments arguments, Positions& positions) {
  append_key_at(positions, 1);
  visit_radius_destinations(arguments, [&](std::size_t at) { append_key_at(positions, at); });
  return true;
}

bool sorted(Arguments arguments, Positions& positions) {
  append_key_at(positions, 1);
  visit_sort_operands(arguments, [&](SortOperand, std::size_t at) { append_key_at(positions, at); });
  return true;
}

}  // namespace key_finders

bool key_positions(const Command& command, Arguments arguments, Positions& positions) {
  if (!command.accepts(arguments.size())) return false;
  if (command.find_keys != nullptr) {
    const std::size_t before = positions.size();
    if (command.find_keys(arguments, positions)) return true;
    positions.resize(before);
    return false;
  }
  if (command.first_key <= 0) return true;

  const auto count = static_cast<std::ptrdiff_t>(arguments.size());
  // Split into parts, an MSET that lacks its last value would be refused by one server and run by the others.
  if (command.routing == Routing::split && (count - command.first_key) % command.step != 0) return false;
  const std::ptrdiff_t end = (command.last_key < 0 ? count : 0) + command.last_key + 1;
  append_key_run(positions, static_cast<std::size_t>(command.first_key),
                 static_cast<std::size_t>(std::clamp<std::ptrdiff_t>(end, 0, count)),
                 static_cast<std::size_t>(command.step));
  return true;
}

Effect effect_of(const Command& command, Arguments arguments) {
  if (command.effect == Effect::store) {
    const bool has_options = arguments.size() > 3 && command.name == "SET";
    return has_options && !set_options_only_expire(arguments) ? Effect::update : Effect::store;
  }
  bool stores = false;
  if (command.find_keys == key_finders::sorted) {
    visit_sort_operands(arguments, [&](SortOperand operand, std::size_t) {
      stores = stores || operand == SortOperand::destination;
    });
  } else if (command.find_keys == key_finders::radius_search) {
    visit_radius_destinations(arguments, [&](std::size_t) { stores = true; });
  } else {
    return command.effect;
  }
  return stores ? command.effect : Effect::read;
}

bool blocks(const Command& command, Arguments arguments) {
  if (command.find_keys != key_finders::streams) return command.routing == Routing::blocking;
  const std::size_t at = find_stream_option(arguments, "BLOCK");
  return at < arguments.size() && is_word(arguments[at], "BLOCK");
}

std::string_view refusal_of(const Command& command, Arguments arguments, std::string_view hash_tag,
                            int database) {
  std::string_view refusal = command.refusal;
  if (command.find_keys == key_finders::sorted) {
    visit_sort_operands(arguments, [&](SortOperand operand, std::size_t at) {
      if (operand == SortOperand::pattern && !pattern_fixes_tag(arguments[at], hash_tag)) {
        refusal = "a BY or GET pattern may name keys on other servers unless it has a hash tag before its *";
      }
    });
  } else if (command.name == "COPY") {
    // Some clients name the database even when it is the selected one.
    for (std::size_t at = 3; at + 1 < arguments.size(); ++at) {
      if (is_word(arguments[at], "DB") && arguments[at + 1] != std::to_string(database)) {
        refusal = "with DB it changes a key in a database other than the selected one";
      }
    }
  } else if (command.name == "MEMORY" && arguments.size() > 1) {
    if (!is_word(arguments[1], "USAGE") && !is_word(arguments[1], "HELP")) {
      refusal = "only MEMORY USAGE has a key; for the rest, connect to a server directly";
    }
  }
  return refusal;
}

}  // namespace sluice::redis
