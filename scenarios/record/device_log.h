// The log of what drivers and devices say to each other, filtered, in a file or on standard error.
#pragma once

#include <regex.h>

#include <cstdint>
#include <cstdio>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/core/message.h"
#include "model/core/result.h"

namespace weft::scenarios {

// A POSIX extended regular expression.
class Pattern {
 public:
  static Expected<Pattern, std::string> Compile(const std::string& text);

  bool FoundIn(const std::string& line) const;

 private:
  Pattern() = default;

  std::shared_ptr<regex_t> compiled_;
};

struct LogFilter {
  TopicMask topics = 0;
  std::optional<Pattern> match;
  std::optional<Pattern> skip;
};

// Made on every rank before time first moves. The coordinator writes it.
class DeviceLog {
 public:
  static constexpr Bytes kMaxBytes = GiB(1);

  // With an empty path, the lines go to `print`. In a file, findings stand among them.
  DeviceLog(Simulation& simulation, LogFilter filter, std::string path,
            std::function<void(std::string)> print);

  // Returns the first thing that has gone wrong, after which nothing more is written.
  std::optional<std::string> Flush();

 private:
  std::string Line(std::string_view device, std::string_view topic, std::string_view text) const;
  void Write(const std::string& line);
  void Fail();

  Simulation& simulation_;
  LogFilter filter_;
  std::string path_;
  std::function<void(std::string)> print_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
  uint64_t written_ = 0;
  std::optional<std::string> error_;
  MessageType<std::string> lines_{simulation_, [this](const std::string& line) { Write(line); }};
  std::vector<Subscription> subscriptions_;
};

}  // namespace weft::scenarios
