// Serves `weft on` and `weft ctl`.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "scenarios/control/channel.h"
#include "scenarios/run/machines.h"

namespace weft::scenarios {

class Desk {
 public:
  Desk(Site& site, World& world, Machines& machines, std::function<void()> on_stop);
  // Kills the programs that clients started, and tells them so.
  ~Desk();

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
    Client(boost::asio::io_context& io, machine::Descriptor socket)
        : channel(std::move(socket)), watch(io, channel.descriptor()) {}

    control::Channel channel;
    machine::Watch watch;
    std::optional<control::Message> waiting;
    std::unique_ptr<machine::Program> program;
  };
  using Place = std::list<Client>::iterator;

  void AwaitClient();
  void AwaitMessage(Place client);
  // Nothing if the reply comes later.
  std::optional<Reply> Handle(Place client, control::Message message);
  void Dismiss(Place client, const Reply& reply);

  std::optional<Reply> RunProgram(Place client, const control::Message& request);
  Expected<uint32_t, std::string> FindHost(const std::string& name) const;
  Reply Status();
  Reply Waits();
  Reply Counters(const control::Words& prefixes);
  Reply Inject(const std::string& text);
  Reply Reboot(const std::string& name);

  Site& site_;
  World& world_;
  Machines& machines_;
  std::function<void()> on_stop_;
  machine::Watch listener_;
  machine::Alarm retry_;
  std::list<Client> clients_;
  std::vector<FaultPlan> faults_;
  std::optional<Time> opened_at_;
  bool opened_device_ = false;
};

}  // namespace weft::scenarios
