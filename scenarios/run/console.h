// What a run prints: Weft's own words, its results, and the output of programs.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "model/core/findings.h"
#include "scenarios/run/standard_streams.h"

namespace weft::scenarios {

// "KIND: WHERE TEXT", with its count if it has repeated.
std::string Describe(const Finding& finding, bool final);

// Says why a command ends, when it has no Console, and returns `status`. If Weft has run out of
// something, it says that instead and returns 125.
int Fail(int status, std::string_view reason);

class Console {
 public:
  explicit Console(StandardStreams& streams);

  // From now on it prints nothing, since another rank speaks for the run.
  void Mute() { muted_ = true; }
  bool shows_progress() const { return terminal_; }

  // On standard error, as a line that starts with "weft: ".
  void Say(std::string_view text);
  // On standard error, as it is.
  void Log(std::string text);
  // On a terminal only: a line that the next one replaces.
  void ShowProgress(std::string_view text);
  void ClearProgress();

  // On standard output.
  void Print(std::string text);
  // A program's output, as StandardStreams::Add() takes it.
  void PassOn(int stream, const std::string& host, std::string lines, OutputQueue::Done done);
  // Why output of those two kinds was lost, though it had a reader.
  std::set<std::string> TakeFailures() { return std::exchange(failures_, {}); }

 private:
  void NoteFailure(std::string_view what, int error);

  StandardStreams& streams_;
  bool terminal_;
  bool muted_ = false;
  bool progress_shown_ = false;
  std::set<std::string> failures_;
};

// Prints each finding once. It holds a new one back for a tick, so that its repeats fold into it,
// and a provisional one for longer, since most are soon withdrawn.
class FindingPrinter {
 public:
  explicit FindingPrinter(Console& console) : console_(console) {}

  // Each takes all findings so far.
  void Tick(std::span<const Finding> findings);
  // In place of ticks, at points that repeat. What may yet be withdrawn waits for the end.
  void PrintSettled(std::span<const Finding> findings);
  void Finish(std::span<const Finding> findings);

 private:
  struct Seen {
    int ticks = 0;
    // "KIND: WHERE", once it is printed.
    std::string subject;
  };

  void Print(std::span<const Finding> findings, bool final);

  Console& console_;
  // Those up to this serial number are printed, or in `open_`.
  uint64_t last_seen_ = 0;
  // The findings that are held back, or may yet be withdrawn.
  std::map<uint64_t, Seen> open_;
  std::map<std::string, size_t> of_kind_;
};

}  // namespace weft::scenarios
