#include "hostif/process/scheduler/event_log.h"

#include <cstring>
#include <utility>

namespace weft::process::scheduler {

EventLog::EventLog(const Simulation& simulation, const std::string& path)
    : simulation_(simulation), path_(path), active_(!path.empty()) {
  if (!active_) return;
  file_.open(path);
  file_ << "# weft events: nanoseconds, host, event\n";
}

void EventLog::AddLine(std::string_view host, std::string_view text) {
  const uint64_t picos = simulation_.now().value();
  const std::string line = fmt::format("{}.{:03} {} {}\n", picos / 1000, picos % 1000, host, text);
  bytes_ += line.size();
  if (bytes_ <= kMaxBytes) {
    file_ << line;
  } else {
    digest_of_rest_ = Mix(digest_of_rest_ + std::hash<std::string>()(line));
  }
}

std::optional<std::string> EventLog::Finish() {
  if (!std::exchange(active_, false)) return std::nullopt;
  if (bytes_ > kMaxBytes)
    file_ << fmt::format("# later events have the digest {:x}\n", digest_of_rest_);
  file_.close();
  if (!file_.fail()) return std::nullopt;
  return fmt::format("cannot write {}: {}", path_, strerror(errno));
}

}  // namespace weft::process::scheduler
