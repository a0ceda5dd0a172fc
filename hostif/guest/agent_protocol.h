// What the launcher and the agent in a guest say to each other, over one serial port.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "hostif/os/machine.h"

namespace weft::guest {

enum class Verb : uint32_t {
  // To the agent.
  kRun,     // `value` holds RunFlags, and the data is EncodeCommand().
  kSignal,  // `value` is the signal.
  kForget,  // Kill the program if it runs, and say no more about it.

  // Both ways. `value` is the stream: 0, 1 or 2.
  kData,
  kClose,  // From the writer, the stream's end. From the reader, a broken pipe.

  // Both ways: the reader has passed on `value` bytes.
  kCredit,

  // To the launcher.
  kReady,
  kNotice,  // The data is a sentence for the user.
  kListening,
  kOpenedDevice,
  kDriverError,  // The data is a line of the kernel's log.
  kExit,         // `value` is the status. All output has come before.

  // To the agent, about no one program.
  kSuspend,    // To RAM.
  kSignalAll,  // Signal `value` for every process of the guest.
};

enum RunFlags : uint32_t {
  kWatchForListening = 1,
  // Both go to one place, so they share stream 1 and keep their order.
  kErrorToOutput = 2,
  // The program gets a terminal too, so that it does not hold its lines back.
  kOutputIsTerminal = 4,
};

struct AgentMessage {
  Verb verb;
  uint32_t program = 0;
  uint32_t value = 0;
  std::string data;
};

// A writer waits while this much of a program's data is without credit. A program's last output
// may exceed it by what its pipes hold.
inline constexpr uint32_t kWindowBytes = 256 << 10;
// More than Linux takes as arguments and environment.
inline constexpr uint32_t kMaxMessageBytes = 8 << 20;

std::string Encode(const AgentMessage& message);

// Cuts a byte stream into messages.
class AgentMessageReader {
 public:
  void Add(std::string_view bytes) { bytes_ += bytes; }
  // Nothing if the next message is not whole yet, or the stream is broken.
  std::optional<AgentMessage> Next();
  bool broken() const { return broken_; }

 private:
  std::string bytes_;
  bool broken_ = false;
};

// All but the descriptors.
std::string EncodeCommand(const os::Command& command);
os::Command DecodeCommand(std::string_view data);

}  // namespace weft::guest
