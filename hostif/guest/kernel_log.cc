#include "hostif/guest/kernel_log.h"

#include <algorithm>
#include <deque>
#include <fstream>
#include <initializer_list>

namespace weft::guest {
namespace {

constexpr std::string_view kCut = "------------[ cut here ]";

// Without its time stamp, and its caller if the kernel prints that.
std::string_view MessageOf(std::string_view line) {
  if (line.ends_with('\r')) line.remove_suffix(1);
  const size_t end = line.starts_with('[') ? line.find("] ") : std::string_view::npos;
  return end == std::string_view::npos ? line : line.substr(end + 2);
}

bool StartsWithAny(std::string_view message, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [message](auto start) { return message.starts_with(start); });
}

// Registers, code bytes and the stack's guesses, which would bury the trace. The log keeps them.
bool IsClutter(std::string_view message) {
  const bool registers = StartsWithAny(message, {"RSP:", "RAX:", "RDX:", "RBP:", "R10:", "R13:",
                                                 "FS:", "CS:", "CR2:", "DR0:", "DR3:", "PKRU:"});
  return registers || StartsWithAny(message, {"Modules linked in", "Hardware name", "Code:", " ? ",
                                              " <TASK>", " </TASK>", "------------", "====="});
}

bool IsHeadline(std::string_view message) {
  return IsLeak(message) || StartsWithAny(message, {"WARNING: ", "BUG: ", "kernel BUG at",
                                                    "Oops: ", "UBSAN: ", "general protection fault",
                                                    "INFO: trying to register non-static"});
}

}  // namespace

bool IsLeak(std::string_view headline) { return headline.starts_with("unreferenced object "); }

void OopsWatch::Read(bool final) {
  std::ifstream log(path_, std::ios::binary);
  log.seekg(offset_);
  ++idle_reads_;
  for (std::string line; std::getline(log, line) && !log.eof();) {
    offset_ += std::ssize(line) + 1;
    idle_reads_ = 0;
    OnLine(MessageOf(line));
  }
  if (final || idle_reads_ >= kMaxIdleReads) Deliver();
}

// KASAN goes on after its first trace, and kmemleak indents all that follows its headline.
bool OopsWatch::IsPastEnd(std::string_view line) const {
  if (line.starts_with("---[ end ") || line.starts_with(kCut)) return true;
  if (headline_.starts_with("BUG: KASAN: ")) return line.starts_with("=====");
  if (IsLeak(headline_)) return !line.starts_with(' ');
  return line == " </TASK>";
}

void OopsWatch::OnLine(std::string_view line) {
  constexpr size_t kMaxMessageLines = 8;
  if (constexpr std::string_view kPrefix = "kmemleak: "; line.starts_with(kPrefix))
    line.remove_prefix(kPrefix.size());
  const bool panic = line.starts_with("Kernel panic");
  if (!headline_.empty() && IsPastEnd(line)) Deliver();
  if (!headline_.empty()) {
    if (!IsClutter(line)) trace_.emplace_back(line);
    if (trace_.size() == kMaxLines) Deliver();
  } else if (panic ? !crashed_ : IsHeadline(line)) {
    headline_ = line;
    after_cut_ = false;
  } else if (after_cut_ && trace_.size() < kMaxMessageLines && !line.starts_with(kCut)) {
    trace_.emplace_back(line);
  } else {
    after_cut_ = line.starts_with(kCut);
    trace_.clear();
  }
  crashed_ |= panic || line.starts_with("Oops: ");
}

void OopsWatch::Deliver() {
  if (!headline_.empty()) report_(std::exchange(headline_, {}), std::exchange(trace_, {}));
}

KernelLog KernelLog::FromItsEnd(std::string path) {
  const int64_t size = std::ifstream(path, std::ios::ate).tellg();
  return {std::move(path), std::max<int64_t>(size, 0)};
}

bool KernelLog::EndsInRestart() const {
  return Ending().find("reboot: Restarting system") != std::string::npos;
}

std::string KernelLog::Ending() const {
  constexpr size_t kLines = 10;
  std::ifstream log(path);
  log.seekg(start);
  std::deque<std::string> lines;
  for (std::string line; std::getline(log, line);) {
    std::erase(line, '\r');
    lines.push_back(line);
    if (lines.size() > kLines) lines.pop_front();
    if (line.find("Kernel panic") != std::string::npos) break;
  }
  std::string text = lines.empty() ? "" : "\n  The end of its kernel's log:";
  for (const std::string& line : lines) text += "\n  " + line;
  return text;
}

}  // namespace weft::guest
