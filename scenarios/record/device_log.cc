#include "scenarios/record/device_log.h"

#include <array>
#include <cerrno>
#include <cstring>
#include <utility>

#include "scenarios/parse/escape.h"

namespace weft::scenarios {

Expected<Pattern, std::string> Pattern::Compile(const std::string& text) {
  auto compiled = std::make_unique<regex_t>();
  if (const int error = regcomp(compiled.get(), text.c_str(), REG_EXTENDED | REG_NOSUB)) {
    std::array<char, 128> reason{};
    regerror(error, compiled.get(), reason.data(), reason.size());
    return std::string(reason.data());
  }
  Pattern pattern;
  pattern.compiled_.reset(compiled.release(), [](regex_t* unused) {
    regfree(unused);
    delete unused;
  });
  return pattern;
}

bool Pattern::FoundIn(const std::string& line) const {
  return regexec(compiled_.get(), line.c_str(), 0, nullptr, 0) == 0;
}

DeviceLog::DeviceLog(Simulation& simulation, LogFilter filter, std::string path,
                     std::function<void(std::string)> print)
    : simulation_(simulation),
      filter_(std::move(filter)),
      path_(std::move(path)),
      print_(std::move(print)) {
  if (!path_.empty() && simulation.coordinates()) {
    file_.reset(std::fopen(path_.c_str(), "we"));
    if (file_ == nullptr) Fail();
    subscriptions_.push_back(
        simulation.findings().added().Subscribe([this](const Finding& finding) {
          Write(Line(finding.where, "finding", finding.kind + ": " + finding.text));
        }));
  }
  subscriptions_.push_back(simulation.SubscribeToLog(
      filter_.topics, [this](Topic topic, std::string_view device, std::string_view text) {
        const std::string line = Line(device, kTopicNames[static_cast<size_t>(topic)], text);
        if (filter_.match && !filter_.match->FoundIn(line)) return;
        if (!filter_.skip || !filter_.skip->FoundIn(line)) lines_.Report(line);
      }));
}

std::string DeviceLog::Line(std::string_view device, std::string_view topic,
                            std::string_view text) const {
  const uint64_t nanoseconds = simulation_.now().value() / 1000;
  return fmt::format("{:3}.{:09} {} {:<10} {}", nanoseconds / 1'000'000'000,
                     nanoseconds % 1'000'000'000, device, topic, Printable(text));
}

void DeviceLog::Write(const std::string& line) {
  if (error_ || written_ >= kMaxBytes.count()) return;
  written_ += line.size() + 1;
  const std::string text =
      written_ < kMaxBytes.count()
          ? line + '\n'
          : fmt::format("The log ends here, at its limit of {}.\n", ToString(kMaxBytes));
  if (path_.empty()) return print_(text);
  if (std::fwrite(text.data(), text.size(), 1, file_.get()) != 1) Fail();
}

std::optional<std::string> DeviceLog::Flush() {
  if (!error_ && file_ && std::fflush(file_.get()) != 0) Fail();
  return error_;
}

void DeviceLog::Fail() { error_ = fmt::format("cannot write {}: {}", path_, strerror(errno)); }

}  // namespace weft::scenarios
