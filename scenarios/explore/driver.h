// What a guest's /run/weft/probe is asked, and what it and the guest's kernel answer.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "scenarios/explore/trial.h"

namespace weft::scenarios::explore {

// For a run that counts as hung after `timeout`.
std::vector<std::string> ProbeCommand(const Trial& trial, std::chrono::milliseconds timeout);

// How many allocations a run with no fault has counted. Zero if its kernel cannot fail them.
uint32_t AllocationsIn(std::string_view log);
bool AllocationFailed(const Trial& trial);

// True if a guest's kernel has reported a bug or a leak, and the trial has its verdict from that.
bool JudgeKernelReports(Trial& trial);
// By the exit status of the probe command and by the trial's log.
void JudgeProbe(int status, Trial& trial);
// Whether the probe command has seen the driver bind and unbind again.
bool LeavesDriverUsable(int status);

// The functions of the first trace in a kernel's report, without those that print it.
std::vector<std::string> KernelStackIn(std::string_view report);

}  // namespace weft::scenarios::explore
