#include "scenarios/run/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "hostif/os/bounded_write.h"
#include "scenarios/control/connection.h"
#include "scenarios/parse/escape.h"
#include "scenarios/report/outcome.h"
#include "scenarios/report/stacks.h"

namespace weft::scenarios {
namespace {

// A large fabric can have one finding in thousands of places.
constexpr size_t kMaxLinesOfKind = 10;
constexpr int kTicksForRecovery = 4;
constexpr std::string_view kEraseLine = "\r\x1b[K";

bool CanEraseLines() {
  const char* type = getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (type == nullptr || std::string_view(type) != "dumb");
}

}  // namespace

std::string Describe(const Finding& finding, bool final) {
  const std::string line = fmt::format("{}: {} {}", finding.kind, finding.where, finding.text);
  if (finding.count == 1) return line;
  return fmt::format("{} ({} times{})", line, finding.count, final ? "" : " so far");
}

int Fail(int status, std::string_view reason) {
  const std::optional<std::string> shortage = os::DescribeShortage();
  const std::string line = fmt::format("weft: {}\n", PrintableLines(shortage ? *shortage : reason));
  const ssize_t written = std::max<ssize_t>(os::BoundedWrite(STDERR_FILENO, line), 0);
  if (written < std::ssize(line)) {
    control::Signals::Release();
    control::WriteAll(STDERR_FILENO, std::string_view(line).substr(written));
  }
  return shortage ? kStatusWeftFailed : status;
}

Console::Console(StandardStreams& streams) : streams_(streams), terminal_(CanEraseLines()) {}

void Console::Say(std::string_view text) { Log(fmt::format("weft: {}\n", PrintableLines(text))); }

void Console::Log(std::string text) {
  if (muted_) return;
  ClearProgress();
  streams_.Write(STDERR_FILENO, std::move(text));
}

void Console::Print(std::string text) {
  ClearProgress();
  streams_.Write(STDOUT_FILENO, std::move(text),
                 [this](int error) { NoteFailure("to standard output", error); });
}

void Console::PassOn(int stream, const std::string& host, std::string lines,
                     OutputQueue::Done done) {
  streams_.Add(stream, std::move(lines), [this, host, done = std::move(done)](int error) {
    // A terminal that was hung up has no reader either.
    if (error != EIO) NoteFailure("the output of " + host, error);
    done(error);
  });
}

// A reader that has gone wants no more, which is no failure.
void Console::NoteFailure(std::string_view what, int error) {
  if (error == 0 || error == EPIPE || error == ECONNRESET) return;
  failures_.insert(fmt::format("cannot write {}: {}", what, strerror(error)));
}

void Console::ShowProgress(std::string_view text) {
  if (muted_ || !terminal_ || !streams_.CaughtUp(STDERR_FILENO)) return;
  std::string line = fmt::format("weft: {}", text);
  // A line that wraps cannot be erased.
  if (winsize size{}; ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1) {
    line = line.substr(0, size.ws_col - 1);
  }
  streams_.Write(STDERR_FILENO, std::string(kEraseLine) + line);
  progress_shown_ = true;
}

void Console::ClearProgress() {
  if (std::exchange(progress_shown_, false)) streams_.Write(STDERR_FILENO, std::string(kEraseLine));
}

void FindingPrinter::Tick(std::span<const Finding> findings) { Print(findings, /*final=*/false); }

void FindingPrinter::PrintSettled(std::span<const Finding> findings) {
  for (auto next = std::ranges::upper_bound(findings, last_seen_, {}, &Finding::serial);
       next != findings.end(); ++next) {
    last_seen_ = next->serial;
    if (next->provisional) {
      open_.try_emplace(next->serial);
    } else if (++of_kind_[next->kind] <= kMaxLinesOfKind) {
      console_.Say(Describe(*next, /*final=*/false) + DescribeStacks(*next));
    }
  }
}

void FindingPrinter::Finish(std::span<const Finding> findings) {
  Print(findings, /*final=*/true);
  for (const auto& [kind, count] : of_kind_) {
    if (count <= kMaxLinesOfKind) continue;
    console_.Say(fmt::format("{}: and {} more of this kind; --out writes them all", kind,
                             count - kMaxLinesOfKind));
  }
}

void FindingPrinter::Print(std::span<const Finding> findings, bool final) {
  const auto find = [&](uint64_t serial) {
    return std::ranges::lower_bound(findings, serial, {}, &Finding::serial);
  };
  for (auto next = find(last_seen_ + 1); next != findings.end(); ++next) {
    open_.try_emplace(last_seen_ = next->serial);
  }

  for (auto next = open_.begin(); next != open_.end();) {
    auto& [serial, seen] = *next;
    const auto finding = find(serial);
    const bool withdrawn = finding == findings.end() || finding->serial != serial;
    if (withdrawn && !seen.subject.empty()) {
      console_.Say(fmt::format("{} has recovered, so that finding is withdrawn", seen.subject));
    }
    const int ticks_held = withdrawn || !finding->provisional ? 1 : kTicksForRecovery;
    if (!withdrawn && seen.ticks <= ticks_held && (final || seen.ticks == ticks_held) &&
        ++of_kind_[finding->kind] <= kMaxLinesOfKind) {
      console_.Say(Describe(*finding, final) + DescribeStacks(*finding));
      seen.subject = fmt::format("{}: {}", finding->kind, finding->where);
    }
    ++seen.ticks;
    const bool settled = withdrawn || (!finding->provisional && seen.ticks > ticks_held);
    next = settled ? open_.erase(next) : std::next(next);
  }
}

}  // namespace weft::scenarios
