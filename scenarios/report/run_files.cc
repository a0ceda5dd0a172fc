#include "scenarios/report/run_files.h"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "hostif/guest/kernel_log.h"
#include "scenarios/report/files.h"
#include "scenarios/report/formats.h"

namespace weft::scenarios {
namespace {

struct RunFile {
  std::string_view name;
  // A shell pattern for how the file starts, which tells it from a user's file of the same name.
  const char* start;
  // Null unless every run writes it.
  std::string (*format)(const Outcome&) = nullptr;
};

constexpr auto kFiles = std::to_array<RunFile>({
    {"report.json", R"({*"version"*"seed"*"simulated_ns"*"ended_by"*)", ReportJson},
    {"junit.xml", "<?xml *<testsuites tests=* errors=\"0\">\n    <testcase classname=*", JunitXml},
    {"flows.csv", "*name,from,to,status,size,start_ns,completion_ns,ideal_ns,slowdown*", FlowsCsv},
    {"report.html", "<!DOCTYPE html>*<title>Weft</title>*", ReportHtml},
    {kTraceFile, R"({"displayTimeUnit":"ns","traceEvents":*)"},
    {kSeriesFile, "time_ns,kind,name,queue_bytes,*"},
    {kHpccFile, "0b[0-9a-f][0-9a-f][0-9a-f][0-9a-f]01 0b[0-9a-f][0-9a-f][0-9a-f][0-9a-f]01 *"},
    {kEventLogFile, "# weft events:*"},
    {kDeviceLogFile, "[ 0-9][ 0-9][0-9].[0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9] *"},
});

// A pcapng section header of 28 bytes. Other programs add options, with their own name.
constexpr std::string_view kCaptureStart("\x0a\x0d\x0d\x0a\x1c\0\0\0", 8);

bool RunWrote(const std::string& directory, const std::string& name) {
  const auto* file = std::ranges::find(kFiles, name, &RunFile::name);
  const bool kernel_log = name.ends_with(guest::kKernelLogSuffix);
  if (file == kFiles.end() && name != kCaptureFile && !kernel_log) return false;
  const std::optional<std::string> start = StartOfFile(directory + "/" + name);
  if (!start) return false;
  // HPCC's own results have the same form, but no report beside them that asked for them.
  if (name == kHpccFile &&
      os::ContentsOf(directory + "/report.json").find("hpcc_results: true") == std::string::npos) {
    return false;
  }
  // A filter or a full disk can leave a file empty, and replacing one loses nothing.
  if (start->empty()) return true;
  if (kernel_log) return start->starts_with(guest::KernelLogHeading(name));
  if (name == kCaptureFile) return start->starts_with(kCaptureStart);
  return fnmatch(file->start, start->c_str(), 0) == 0;
}

}  // namespace

const OutputKind kRunFiles{.main_file = kFiles[0].name, .wrote = RunWrote};

bool IsReport(const std::string& name) {
  const auto* file = std::ranges::find(kFiles, name, &RunFile::name);
  return file != kFiles.end() && file->format != nullptr;
}

ErrorOr<Done> WriteReports(const Outcome& outcome, const std::string& directory) {
  const auto path = [&directory](std::string_view name) {
    return directory + "/" + std::string(name);
  };
  ErrorOr<Done> written = Done{};
  for (const RunFile& file : kFiles) {
    if (written.ok() && file.format != nullptr)
      written = WriteFile(path(file.name), file.format(outcome));
  }
  if (written.ok() && !outcome.trace.empty()) written = WriteFile(path(kTraceFile), outcome.trace);
  if (written.ok() && !outcome.series.empty())
    written = WriteFile(path(kSeriesFile), outcome.series);
  if (written.ok() && outcome.hpcc_results)
    written = WriteFile(path(kHpccFile), HpccResults(outcome));
  for (const RunFile& file : kFiles) {
    if (!written.ok() && file.format != nullptr) unlink(path(file.name).c_str());
  }
  return written;
}

}  // namespace weft::scenarios
