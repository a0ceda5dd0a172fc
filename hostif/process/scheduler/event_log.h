// A line for each thing that threads and devices do, in the order in which they do it. Two runs
// that repeat have the same log.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>

#include "model/core/simulation.h"

namespace weft::process::scheduler {

class EventLog {
 public:
  // Later lines only change the digest in the last one.
  static constexpr uint64_t kMaxBytes = 1 << 30;

  // With no path it is not active.
  EventLog(const Simulation& simulation, const std::string& path);

  bool active() const { return active_; }
  template <typename... Args>
  void Add(std::string_view host, fmt::format_string<const Args&...> format, const Args&... args) {
    if (active_) AddLine(host, fmt::vformat(format, fmt::make_format_args(args...)));
  }
  // Says what went wrong, if it could not all be written.
  std::optional<std::string> Finish();

 private:
  void AddLine(std::string_view host, std::string_view text);

  const Simulation& simulation_;
  std::string path_;
  bool active_;
  std::ofstream file_;
  uint64_t bytes_ = 0;
  uint64_t digest_of_rest_ = 0;
};

}  // namespace weft::process::scheduler
