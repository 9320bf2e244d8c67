#include "routing/core/log.h"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <array>
#include <atomic>
#include <boost/json/serialize.hpp>

#include "config/text.h"

namespace sluice::log {
namespace {

std::atomic<bool> lines_are_json{false};

}  // namespace

void start(bool json, const std::string& level) {
  lines_are_json = json;
  auto logger = std::make_shared<spdlog::logger>("", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger->set_pattern(
      json ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":%v})" : "%Y-%m-%dT%H:%M:%S.%eZ %l %v",
      spdlog::pattern_time_type::utc);
  logger->set_level(spdlog::level::from_str(level));
  spdlog::set_default_logger(std::move(logger));
}

void write(Level level, std::string_view message) {
  static constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                     spdlog::level::err};
  spdlog::log(levels.at(static_cast<std::size_t>(level)), "{}",
              lines_are_json ? boost::json::serialize(boost::json::string_view(message)) : message);
}

std::string printable(std::string_view bytes, std::size_t limit) {
  return config::escaped(bytes.substr(0, limit)) + (bytes.size() > limit ? "..." : "");
}

}  // namespace sluice::log
