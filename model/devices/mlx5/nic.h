// A RoCE NIC that its drivers take for a ConnectX.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/core/simulation.h"
#include "model/devices/mlx5/commands.h"
#include "model/devices/mlx5/config.h"
#include "model/devices/mlx5/devx_commands.h"
#include "model/devices/mlx5/memory_commands.h"
#include "model/nic/card.h"
#include "model/nic/dispatcher.h"

namespace weft::mlx5 {

class Nic final : public nic::CardAdapter {
 public:
  // `name` is the card's place in findings: "a/mlx5_0".
  Nic(Simulation& simulation, std::string name, const NicConfig& config);

  const NicConfig& config() const;

  // For a driver in this process. Doorbells go through the slot, as from any driver.

  // Runs a command of commands.h as the command queue would, and calls `done` later, from a timer.
  // No set-up has to come first. A card that has failed or is removed answers kInternalError.
  template <typename Command>
  void Submit(Command command, std::function<void(Result<typename Command::Reply>)> done) {
    const std::string_view command_name = NameOf(command);
    dispatcher_.SubmitTyped(*card_, command_name, std::move(command), std::move(done));
  }

  // For on-demand paging. These take no time, and stand for what Linux does with UMRs, and by
  // reading a WQE and its keys.
  void SetPageAccess(uint32_t key, uint64_t address, uint64_t length, PageAccess access);
  // The stretches of regions that a page fault is about.
  std::vector<KeyPart> RegionsOfPageFault(uint32_t token) const;

  // For faults: asked at each page fault.
  FaultPoint<PagingFault>& paging_fault();

  // For observers.
  std::optional<QpStatus> Inspect(QpNumber qp) const;
  congestion::Allowance AllowanceOf(QpNumber qp) const;

  // nic::Adapter. The sideband gets the frames that match no entry of a flow table.
  void SendFromSideband(net::FramePtr frame) override;
  void Abandon(QpNumber qp) override;
  void Abandon(CqNumber cq);
  CounterView counters() override;
  nic::Retries retries() const override;
  std::vector<QpNumber> qps() const override;
  std::optional<nic::QpSurvey> Survey(QpNumber qp) const override;
  std::vector<nic::Wait> Waits() override;
  nic::LostTime MostLostTime() const override;
  std::vector<nic::ObjectCount> objects() const override;
  bool ForceQpError(QpNumber qp) override;

 private:
  Card* card_;
  nic::Dispatcher<Status>& dispatcher_;
};

}  // namespace weft::mlx5
