#include "hostif/guest/suspension.h"

#include <fstream>
#include <string>
#include <utility>

namespace weft::guest {

void Suspension::Set(bool asleep) {
  if (std::exchange(asked_to_sleep_, asleep) == asleep) return;
  due_to_wake_ = !asleep;
  if (asleep) agent_.Send({.verb = Verb::kSuspend});
}

void Suspension::Poll(const KernelLog& log) {
  ReadLog(log);
  if (due_to_wake_) {
    monitor_.Send("chardev-send-break", {{"id", "log"}});
  } else if (suspended_ && !asked_to_sleep_) {
    monitor_.Enqueue(CheckAlarm());
  }
}

void Suspension::ReadLog(const KernelLog& log) {
  std::ifstream file(log.path);
  file.seekg(log.start + read_bytes_);
  for (std::string line; std::getline(file, line) && !file.eof();) {
    read_bytes_ += static_cast<int64_t>(line.size()) + 1;
    if (line.find("PM: suspend entry") != std::string::npos) suspended_ = true;
    if (line.find("PM: suspend exit") != std::string::npos) suspended_ = due_to_wake_ = false;
  }
}

Task<Done> Suspension::CheckAlarm() {
  constexpr uint16_t kRtcIndexPort = 0x70;
  constexpr uint16_t kRtcDataPort = 0x71;
  constexpr uint8_t kRtcFlags = 0x0c;
  constexpr uint32_t kAlarmInterrupt = 0xa0;
  co_await monitor_.WritePort(kRtcIndexPort, kRtcFlags);
  const uint32_t flags = co_await monitor_.ReadPort(kRtcDataPort);
  due_to_wake_ |= suspended_ && (flags & kAlarmInterrupt) == kAlarmInterrupt;
  co_return Done{};
}

}  // namespace weft::guest
