#include "proxy/cli/top.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "config/text.h"
#include "config/values.h"
#include "proxy/admin/admin_client.h"
#include "proxy/cli/top_view.h"

namespace sluice::cli {
namespace {

// Takes the terminal over, and gives it back as it was.
class Screen {
 public:
  Screen() {
    sigset_t endings;
    sigemptyset(&endings);
    for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) sigaddset(&endings, number);
    sigprocmask(SIG_BLOCK, &endings, nullptr);
    signals_ = signalfd(-1, &endings, 0);
    has_keyboard_ = tcgetattr(STDIN_FILENO, &saved_) == 0;
    auto keywise = saved_;
    keywise.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
    keywise.c_cc[VSUSP] = _POSIX_VDISABLE;
    if (has_keyboard_) tcsetattr(STDIN_FILENO, TCSANOW, &keywise);
    fmt::print("\x1b[?1049h\x1b[?25l\x1b[?7l");  // second screen, no cursor, no wrapping
  }
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen() {
    std::fputs("\x1b[?7h\x1b[?25h\x1b[?1049l", stdout);
    std::fflush(stdout);
    if (has_keyboard_) tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved_);
    close(signals_);
  }

  [[nodiscard]] std::size_t height() const {
    winsize size{};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    return size.ws_row == 0 ? 24 : size.ws_row;
  }

  void show(std::vector<std::string> lines) const {
    lines.resize(std::min(lines.size(), height()));
    fmt::print("\x1b[H{}\x1b[J", fmt::join(lines, "\x1b[K\n"));
    std::fflush(stdout);
  }

  // False when the user has had enough.
  [[nodiscard]] bool wait(config::Duration time) const {
    std::array<pollfd, 2> sources{{{signals_, POLLIN, 0}, {has_keyboard_ ? STDIN_FILENO : -1, POLLIN, 0}}};
    if (poll(sources.data(), sources.size(), static_cast<int>(time.count())) <= 0) return true;
    char key = 0;
    return sources[0].revents == 0 && read(STDIN_FILENO, &key, 1) == 1 && key != 'q';
  }

 private:
  int signals_;
  bool has_keyboard_;
  termios saved_{};
};

config::Address admin_address(std::string_view text) {
  constexpr std::string_view scheme = "http://";
  if (text.starts_with(scheme))
    text = text.substr(scheme.size(), text.find('/', scheme.size()) - scheme.size());
  if (const auto address = config::parse_address(text)) return *address;
  throw std::runtime_error(
      fmt::format("\"{}\" is not an address; write HOST:PORT or unix:/PATH", config::printable(text)));
}

void refresh(TopView& view, const config::Address& address) {
  try {
    view.update(admin::fetch(address, "/status"));
  } catch (const std::exception& error) {
    throw std::runtime_error(fmt::format("cannot read {}: {}; give the address in the table's `admin.listen`",
                                         config::printable(address.text()), error.what()));
  }
}

}  // namespace

void top(const TopOptions& options) {
  using namespace std::chrono_literals;
  const auto address = admin_address(options.address);
  const auto interval = config::parse_duration(options.interval).value_or(0ms);
  if (interval < 10ms || interval > 1h)
    throw std::runtime_error("--interval takes a duration from 10ms to 1h");

  TopView view;
  refresh(view, address);
  if (options.once || isatty(STDOUT_FILENO) == 0) {
    std::this_thread::sleep_for(interval);
    refresh(view, address);
    fmt::print("{}\n", fmt::join(view.lines(std::numeric_limits<std::size_t>::max()), "\n"));
    return;
  }

  const Screen screen;
  screen.show(view.lines(screen.height()));
  while (screen.wait(interval)) {
    try {
      refresh(view, address);
      screen.show(view.lines(screen.height()));
    } catch (const std::runtime_error& error) {
      screen.show({error.what(), "Trying again; q quits."});
    }
  }
}

}  // namespace sluice::cli
