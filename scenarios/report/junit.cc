// junit.xml, for the test views of CI systems.
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "scenarios/parse/escape.h"
#include "scenarios/report/formats.h"
#include "scenarios/report/stacks.h"

namespace weft::scenarios {
namespace {

// Findings, as a CI system shows them under a failure.
struct Details {
  void Add(const Finding& finding) {
    text += fmt::format("{}: {} {}{}\n", finding.kind, finding.where, finding.text,
                        DescribeStacks(finding));
    for (const CallStack& stack : finding.stacks) {
      const auto frame = std::ranges::find_if(stack.frames, IsProgramLine);
      if (place.empty() && frame != stack.frames.end())
        place = fmt::format(R"( file="{}" line="{}")", AsXml(frame->file), frame->line);
    }
  }

  std::string text;
  std::string place;  // The attributes that name the first source line.
};

}  // namespace

std::string JunitXml(const Outcome& outcome) {
  Details all;
  std::map<std::string_view, Details> of_host;
  for (const Finding& finding : outcome.findings) {
    all.Add(finding);
    of_host[finding.host].Add(finding);
  }

  const std::string suite = AsXml(outcome.scenario);
  std::string cases;
  int tests = 0;
  int failures = 0;
  // A test has passed if `message` is empty.
  const auto add = [&](std::string_view name, std::string_view message, const Details& details,
                       std::string_view element = "failure") {
    ++tests;
    failures += !message.empty() && element == "failure" ? 1 : 0;
    cases += fmt::format(R"(    <testcase classname="{}" name="{}")", suite, AsXml(name));
    if (message.empty()) {
      cases += "/>\n";
      return;
    }
    const std::string end =
        details.text.empty() ? "/>" : fmt::format(">{}</{}>", AsXml(details.text), element);
    cases += fmt::format("{}>\n      <{} message=\"{}\"{}\n    </testcase>\n", details.place,
                         element, AsXml(message), end);
  };
  for (const CommandOutcome& command : outcome.commands) {
    const std::string name = fmt::format("{}: {}", command.host, command.command);
    command.fault.empty() ? add(name, command.failure, of_host[command.host])
                          : add(name, "ended by " + command.fault, {}, "skipped");
  }
  for (const ExpectationOutcome& expectation : outcome.expectations) {
    add("expect " + expectation.text, expectation.held ? "" : "found " + expectation.actual, {});
  }
  add("run", fmt::format("{}", fmt::join(outcome.complaints, "\n")), all);

  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="{1}" failures="{2}">
  <testsuite name="{0}" tests="{1}" failures="{2}" errors="0">
{3}    <system-err>{4}</system-err>
  </testsuite>
</testsuites>
)",
                     suite, tests, failures, cases, AsXml(all.text));
}

}  // namespace weft::scenarios
