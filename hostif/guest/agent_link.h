// The launcher's end of the line to a guest's agent.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "hostif/guest/agent_protocol.h"
#include "hostif/os/descriptor.h"
#include "hostif/os/events.h"

namespace weft::guest {

class RemoteProgram;

// Anything in the guest can write to the line, so nothing that arrives is trusted.
class AgentLink {
 public:
  struct Events {
    std::function<void()> on_ready;
    std::function<void(const std::string&)> on_notice;
    // The link is closed by then. A line that merely ends is not reported: QEMU's exit follows.
    std::function<void()> on_protocol_error;
    std::function<void()> on_device_opened;
    std::function<void(const std::string&)> on_driver_error;
  };

  AgentLink(boost::asio::io_context& io, Events events);

  // Returns the far end, for QEMU.
  os::Descriptor Open();
  void Close();
  bool open() const { return watch_.has_value(); }

  // Does nothing while the link is closed.
  void Send(const AgentMessage& message);

  // Returns the number under which the program's messages travel.
  uint32_t Attach(RemoteProgram& program);
  void Detach(uint32_t number) { programs_.erase(number); }
  const std::map<uint32_t, RemoteProgram*>& programs() const { return programs_; }

 private:
  void Receive();
  bool Dispatch(AgentMessage message);
  void Flush();

  boost::asio::io_context& io_;
  Events events_;
  os::Descriptor socket_;
  std::optional<os::Watch> watch_;
  AgentMessageReader reader_;
  std::string unsent_;
  bool ready_ = false;
  std::map<uint32_t, RemoteProgram*> programs_;
  uint32_t last_number_ = 0;
};

}  // namespace weft::guest
