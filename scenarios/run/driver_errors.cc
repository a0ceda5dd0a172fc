#include "scenarios/run/driver_errors.h"

#include "scenarios/plan/catalog.h"

namespace weft::scenarios {
namespace {

constexpr size_t kMaxErrorsOfHost = 1024;
constexpr size_t kMaxMessageBytes = 300;

}  // namespace

DriverErrors::Start DriverErrors::Mark() { return {++marks_, OtherFindings()}; }

uint64_t DriverErrors::OtherFindings() const {
  uint64_t count = 0;
  for (const Finding& finding : world_.simulation().findings().all()) {
    if (!finding.remark && finding.kind != kDriverError.name) count += finding.count;
  }
  return count;
}

void DriverErrors::Note(uint32_t host, const std::string& message) {
  Errors& errors = hosts_[host];
  errors.try_emplace(marks_, message, 0, kMaxMessageBytes);
  if (errors.size() > kMaxErrorsOfHost) errors.erase(errors.begin());
}

void DriverErrors::Explain(uint32_t host, const Start& start) const {
  Findings& findings = world_.simulation().findings();
  const bool alone = OtherFindings() == start.findings;
  for (const auto& [logger, errors] : hosts_) {
    const auto error = errors.lower_bound(start.mark);
    if (error == errors.end()) continue;
    findings.Record(
        kDriverError, world_.name(logger), error->first,
        "has a driver that logged an error before a program on {} failed: \"{}\".{}",
        world_.name(host), error->second,
        alone ? " No device refused or lost anything meanwhile, so the error comes from the "
                "driver itself."
              : "");
  }
}

}  // namespace weft::scenarios
