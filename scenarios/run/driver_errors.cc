#include "scenarios/run/driver_errors.h"

#include <algorithm>

#include "scenarios/plan/catalog.h"

namespace weft::scenarios {
namespace {

constexpr size_t kMaxErrorsOfHost = 1024;
constexpr size_t kMaxMessageBytes = 300;

}  // namespace

uint64_t DriverErrors::Mark() { return ++marks_; }

void DriverErrors::Note(uint32_t host, const std::string& message) {
  Errors& errors = hosts_[host];
  errors.try_emplace(marks_, message, 0, kMaxMessageBytes);
  if (errors.size() > kMaxErrorsOfHost) errors.erase(errors.begin());
}

void DriverErrors::Explain(uint32_t host, uint64_t mark) const {
  Findings& findings = world_.simulation().findings();
  const bool alone = std::ranges::all_of(findings.all(), [](const Finding& finding) {
    return finding.remark || finding.kind == kDriverError.name;
  });
  for (const auto& [logger, errors] : hosts_) {
    const auto error = errors.lower_bound(mark);
    if (error == errors.end()) continue;
    findings.Record(kDriverError, world_.name(logger), error->first,
                    "has a driver that logged an error before a program on {} failed: \"{}\".{}",
                    world_.name(host), error->second,
                    alone ? " No device had refused or lost anything, so the error comes from the "
                            "driver itself."
                          : "");
  }
}

}  // namespace weft::scenarios
