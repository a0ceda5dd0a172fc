#include "scenarios/report/stacks.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace weft::scenarios {
namespace {

// The reports have all.
constexpr size_t kMaxFramesOfCall = 6;
constexpr size_t kMaxFramesOfThread = 12;
constexpr size_t kMaxGroups = 6;
constexpr size_t kMaxHostsNamed = 4;

std::string_view BaseName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string Lines(std::span<const StackFrame> frames, size_t most) {
  std::string text;
  size_t shown = 0;
  for (const StackFrame& frame : frames) {
    // The templates of the C++ library would crowd out the program's lines.
    if (frame.file.find("/include/c++/") != std::string::npos) continue;
    if (shown++ == most) return text + "\n    ...";
    text += "\n    " + Describe(frame);
  }
  return text;
}

// Threads that spin are caught at different instructions of one line.
bool Alike(const StackFrame& one, const StackFrame& other) {
  return Describe(one) == Describe(other);
}

}  // namespace

bool IsProgramLine(const StackFrame& frame) {
  return frame.line != 0 && !frame.file.starts_with("/usr/");
}

std::string Describe(const StackFrame& frame) {
  if (frame.function.empty()) return fmt::format("{}+{:#x}", BaseName(frame.object), frame.offset);
  if (frame.line == 0) return fmt::format("{} in {}", frame.function, BaseName(frame.object));
  return fmt::format("{} at {}:{}", frame.function, BaseName(frame.file), frame.line);
}

std::string DescribeStacks(const Finding& finding) {
  std::string text;
  for (const CallStack& stack : finding.stacks) {
    const auto own = std::ranges::find_if(stack.frames, &StackFrame::line);
    if (own == stack.frames.end()) continue;
    // The library's function adds nothing to the line that calls it.
    const bool direct = own - stack.frames.begin() <= 1;
    text += fmt::format(
        "\n  {}:{}", stack.title,
        Lines({direct ? own : stack.frames.begin(), stack.frames.end()}, kMaxFramesOfCall));
  }
  return text;
}

std::vector<ThreadGroup> FoldThreads(std::span<const ThreadGroup> threads) {
  constexpr size_t kMaxKept = 256;
  std::vector<ThreadGroup> groups;
  for (const ThreadGroup& thread : threads) {
    const auto same = std::ranges::find_if(groups, [&thread](const ThreadGroup& group) {
      return group.program == thread.program && group.signal == thread.signal &&
             std::ranges::equal(group.frames, thread.frames, Alike);
    });
    if (same != groups.end()) {
      ++same->threads;
      if (std::ranges::count(same->hosts, thread.hosts.front()) == 0)
        same->hosts.push_back(thread.hosts.front());
    } else if (groups.size() < kMaxKept || !thread.signal.empty()) {
      groups.push_back(thread);
    }
  }
  std::ranges::sort(groups, {}, [](const ThreadGroup& group) {
    return std::tuple(group.signal.empty(), !group.uses_device, std::string_view(group.hosts[0]),
                      group.threads);
  });
  return groups;
}

std::string Heading(const ThreadGroup& group) {
  const std::string hosts = group.hosts.size() <= kMaxHostsNamed
                                ? fmt::format("{}", fmt::join(group.hosts, " and "))
                                : fmt::format("{} hosts", group.hosts.size());
  return fmt::format("{} thread{} of {} on {}{}", group.threads, group.threads == 1 ? "" : "s",
                     group.program, hosts,
                     group.signal.empty() ? "" : " crashed with " + group.signal);
}

std::vector<std::string> DescribeThreads(std::span<const ThreadGroup> groups) {
  std::vector<std::string> paragraphs;
  for (const ThreadGroup& group : groups) {
    // Launchers and shells only wait for the others.
    if (!group.uses_device && groups.front().uses_device) break;
    if (paragraphs.size() == kMaxGroups) {
      paragraphs.emplace_back("other threads are elsewhere; --out writes them all");
      break;
    }
    paragraphs.push_back(fmt::format("{}{}", Heading(group),
                                     group.frames.empty()
                                         ? ", at an unknown place"
                                         : ", in" + Lines(group.frames, kMaxFramesOfThread)));
  }
  return paragraphs;
}

}  // namespace weft::scenarios
