// A transaction on the wire: one request from MULTI to EXEC, with a reply for each command.
#pragma once

#include <string_view>

#include "routing/core/request.h"

namespace sluice::redis {

inline constexpr std::string_view multi_command = "*1\r\n$5\r\nMULTI\r\n";
inline constexpr std::string_view exec_command = "*1\r\n$4\r\nEXEC\r\n";
inline constexpr std::string_view queued_reply = "+QUEUED\r\n";

// How a request of one or more commands ended.
struct Ending {
  std::string_view last;   // the last reply
  std::string_view cause;  // if that is an error, the text of the first one
};
Ending ending_of(std::string_view replies);

// Of the replies to a request of several commands, keeps the last. If that is EXEC's refusal, it is made
// to name the cause, which the client has not seen: the proxy told it QUEUED.
void keep_last_reply(routing::Request& request);
// Takes EXEC's reply alone.
bool committed(const routing::Reply& reply);

}  // namespace sluice::redis
