// The files that `weft run` and `weft serve` write in --out.
#pragma once

#include <string>

#include "model/core/result.h"
#include "scenarios/report/outcome.h"
#include "scenarios/report/output_directory.h"

namespace weft::scenarios {

inline constexpr char kTraceFile[] = "trace.json";
inline constexpr char kSeriesFile[] = "series.csv";
inline constexpr char kHpccFile[] = "fct.txt";
inline constexpr char kCaptureFile[] = "capture.pcapng";
inline constexpr char kEventLogFile[] = "events.log";
inline constexpr char kDeviceLogFile[] = "devices.log";

extern const OutputKind kRunFiles;

// One of those that every run writes.
bool IsReport(const std::string& name);
// Those, and the others that the outcome holds: all or none.
ErrorOr<Done> WriteReports(const Outcome& outcome, const std::string& directory);

}  // namespace weft::scenarios
