// Reads a guest's kernel log, for how the kernel ended and for the reports that show a bug in it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace weft::guest {

// A guest's log is HOST.kernel.log.
inline constexpr std::string_view kKernelLogSuffix = ".kernel.log";
// The first line of the log of that name. It tells the file from a copy under another name.
inline std::string KernelLogHeading(const std::string& file_name) {
  return "Weft keeps this guest's console in " + file_name + "\n";
}

// What one boot has written to a file that those before it may have begun.
struct KernelLog {
  static KernelLog FromItsEnd(std::string path);

  // The last lines, or those that lead up to the first panic, as the end of a sentence.
  std::string Ending() const;
  // Whether the kernel was told to reboot, which a panic also does, but in other words.
  bool EndsInRestart() const;

  std::string path;
  int64_t start = 0;
};

// Whether a report is kmemleak's.
bool IsLeak(std::string_view headline);

// An oops, a panic, a WARNING, or a report of KASAN, UBSAN, lockdep or kmemleak.
class OopsWatch {
 public:
  // Far more than any report has. It bounds one whose end never comes.
  static constexpr size_t kMaxLines = 1000;
  // An emulated guest on a busy machine may pause for long within a report.
  static constexpr int kMaxIdleReads = 8;

  // `report` gets the first line of one, and the lines of its trace.
  using Report = std::function<void(const std::string& headline, const std::vector<std::string>&)>;

  OopsWatch(const KernelLog& log, Report report)
      : path_(log.path), report_(std::move(report)), offset_(log.start) {}

  // A report that has no end yet is given once the log has stood still for kMaxIdleReads calls, or
  // if this one is `final`.
  void Read(bool final);

 private:
  void OnLine(std::string_view line);
  bool IsPastEnd(std::string_view line) const;
  void Deliver();

  std::string path_;
  Report report_;
  int64_t offset_;
  std::string headline_;
  std::vector<std::string> trace_;
  // A WARNING's message comes before its headline, and after the line "cut here".
  bool after_cut_ = false;
  int idle_reads_ = 0;
  // The panic that follows an oops is not reported again.
  bool crashed_ = false;
};

}  // namespace weft::guest
