// Programs' stacks as text.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/core/findings.h"

namespace weft::scenarios {

// Whether it has a source line that is not in the system's headers, such as verbs.h.
bool IsProgramLine(const StackFrame& frame);
// "main at ping.c:12", or with less to go by "main in ping" or "ping+0x1a2b".
std::string Describe(const StackFrame& frame);
// Lines to follow a finding's own, each after a line end. Only for stacks with source lines.
std::string DescribeStacks(const Finding& finding);

// Joins those that are alike. The ones that crashed come first, then those that use a device.
std::vector<ThreadGroup> FoldThreads(std::span<const ThreadGroup> threads);
// "2 threads of ping on a and b".
std::string Heading(const ThreadGroup& group);
// For a terminal: a paragraph for each of the first few.
std::vector<std::string> DescribeThreads(std::span<const ThreadGroup> groups);

}  // namespace weft::scenarios
