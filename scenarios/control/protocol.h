// What `weft on` and `weft ctl` say to a running fabric. Data only.
//
// A client sends one request, whose first word is one of these verbs, and gets one reply:
// STATUS, OUTPUT, ERRORS. Closing the connection kills the program that it asked for.
#pragma once

#include <string_view>

namespace weft::control {

// HOST, DIRECTORY, the number of arguments, the arguments, the environment. With it come the
// program's standard input, output and error, and perhaps one to tell when it listens.
inline constexpr std::string_view kOn = "on";
// NUMBER. May follow kOn, and has no reply of its own.
inline constexpr std::string_view kSignal = "signal";
// May come before any of the next three, whose answer is then JSON.
inline constexpr std::string_view kJson = "json";
inline constexpr std::string_view kStatus = "status";
inline constexpr std::string_view kWaits = "waits";
// Any number of PREFIX.
inline constexpr std::string_view kCounters = "counters";
// TEXT.
inline constexpr std::string_view kFault = "fault";
inline constexpr std::string_view kClear = "clear";
// HOST.
inline constexpr std::string_view kReboot = "reboot";
inline constexpr std::string_view kStop = "stop";

// In the environment of every command: the fabric's directory, and the host's name.
inline constexpr char kFabricVariable[] = "WEFT_FABRIC";
inline constexpr char kHostVariable[] = "WEFT_HOST";

}  // namespace weft::control
