// A terminal for a command of `weft on`.
#pragma once

#include <termios.h>

#include <optional>
#include <string>
#include <vector>

namespace weft::cli {

// Whether standard input and output are both one.
bool OnTerminal();
// Whether standard input is a terminal whose keys are for another job.
bool InBackground();

// The command that runs `command` on a pseudo-terminal of its host, as large as ours. No command
// is the user's shell.
std::vector<std::string> WithTerminal(const std::vector<std::string>& command);

// While it lasts, keys pass unchanged, Ctrl-C among them. Ctrl-] interrupts this process instead.
class RawKeys {
 public:
  RawKeys();
  RawKeys(const RawKeys&) = delete;
  RawKeys& operator=(const RawKeys&) = delete;
  ~RawKeys();

 private:
  std::optional<termios> before_;
};

}  // namespace weft::cli
