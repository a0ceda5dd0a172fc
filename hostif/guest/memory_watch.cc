#include "hostif/guest/memory_watch.h"

#include <algorithm>
#include <charconv>
#include <fstream>
#include <optional>
#include <string_view>

namespace weft::guest {
namespace {

uint64_t BytesAfter(std::string_view text, std::string_view label) {
  const size_t at = text.find(label);
  uint32_t kibibytes = 0;
  if (at != std::string_view::npos) {
    std::from_chars(text.data() + at + label.size(), text.data() + text.size(), kibibytes);
  }
  return uint64_t{kibibytes} << 10;
}

// A control group's own limit gives another line, and more memory would not help there.
std::optional<KilledProgram> Parse(std::string_view line) {
  const size_t start = line.find("] Out of memory: Killed process ");
  const size_t open = line.find('(', start);
  const size_t close = line.rfind(") total-vm:");
  if (open == std::string_view::npos || close == std::string_view::npos || close < open) {
    return std::nullopt;
  }
  const std::string_view sizes = line.substr(close);
  return KilledProgram{
      .name = std::string(line.substr(open + 1, close - open - 1)),
      .mapped_bytes = BytesAfter(sizes, "total-vm:"),
      .used_bytes = BytesAfter(sizes, "anon-rss:") + BytesAfter(sizes, "shmem-rss:")};
}

}  // namespace

uint64_t KilledProgram::AdvisedGibibytes(uint64_t guest_bytes) const {
  // Sanitizers and some runtimes map far more than they ever touch.
  constexpr uint64_t kMaxGrowth = 8;
  constexpr uint64_t kGibibyte = uint64_t{1} << 30;
  const uint64_t untouched = mapped_bytes - std::min(mapped_bytes, used_bytes);
  const uint64_t bytes =
      std::clamp(guest_bytes + untouched, 2 * guest_bytes, kMaxGrowth * guest_bytes);
  return (bytes + kGibibyte - 1) / kGibibyte;
}

void MemoryWatch::Read() {
  std::ifstream log(path_, std::ios::binary);
  log.seekg(offset_);
  for (std::string line; std::getline(log, line) && !log.eof();) {
    offset_ += std::ssize(line) + 1;
    if (const std::optional<KilledProgram> killed = Parse(line)) report_(*killed);
  }
}

}  // namespace weft::guest
