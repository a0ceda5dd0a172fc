// Serves `weft on` and `weft ctl`.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "scenarios/control/connection.h"
#include "scenarios/run/machines.h"

namespace weft::scenarios {

class ControlServer {
 public:
  ControlServer(RunResources& resources, World& world, Machines& machines,
                std::function<void()> on_stop);
  // Kills the programs that clients started, and tells them so.
  ~ControlServer();

  // All hosts are ready. Programs that were asked for before now start.
  void Open();

  // Whether a program that a client started has opened a device.
  bool opened_device() const { return opened_device_; }
  // Those that clients have injected, and not cleared.
  const std::vector<FaultPlan>& faults() const { return faults_; }

 private:
  struct Reply {
    int status = 0;
    std::string output;
    std::string error;
  };

  struct Client {
    Client(boost::asio::io_context& io, os::Descriptor socket)
        : channel(std::move(socket)), watch(std::in_place, io, channel.descriptor()) {}

    control::Connection channel;
    std::optional<os::Watch> watch;
    std::optional<control::Message> waiting;
    os::Descriptor listening;  // Gets a line when the program listens.
    std::unique_ptr<os::Program> program;
  };
  using Place = std::list<Client>::iterator;

  void RunWaiting();
  void AwaitClient();
  // A request from outside the fabric comes at a time that no seed decides.
  void NoteCaller(const Client& client);
  void AwaitMessage(Place client);
  // Nothing if the reply comes later.
  std::optional<Reply> Handle(Place client, control::Message message);
  void Dismiss(Place client, Reply reply);

  std::optional<Reply> RunProgram(Place client, control::Message request);
  Expected<uint32_t, std::string> FindHost(const std::string& name) const;
  Reply Inspect(const std::string& verb, const control::Words& rest, bool json);
  Reply Inject(const std::string& text);
  Reply Reboot(const std::string& name);

  RunResources& resources_;
  World& world_;
  Machines& machines_;
  std::function<void()> on_stop_;
  os::Watch listener_;
  os::Alarm retry_;
  os::Alarm boot_alarm_;
  std::list<Client> clients_;
  std::vector<FaultPlan> faults_;
  std::optional<Time> opened_at_;
  bool opened_device_ = false;
};

}  // namespace weft::scenarios
