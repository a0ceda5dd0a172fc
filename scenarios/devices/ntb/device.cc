#include "scenarios/devices/ntb/device.h"

#include "hostif/drivers/ntrdma/traffic_host.h"
#include "hostif/drivers/ntrdma/uverbs/device.h"

namespace weft::scenarios {

Ntb::Ntb(const DeviceSite& site, uint32_t port, const std::vector<ntb::BridgeConfig>& bridges,
         const ntrdma::Config& driver)
    : site_(site), driver_(driver) {
  for (const ntb::BridgeConfig& config : bridges) {
    ntb::Uncore& added =
        uncores_.emplace_back(site.simulation, site.host_name, uncores_.size(), config);
    if (uncores_.size() > 1) added.Join(uncores_.front());
    cable_ = site.network.Plug(port, added.bridge);
  }
}

std::unique_ptr<traffic::Host> Ntb::MakeTrafficHost(const traffic::HostCosts& costs) {
  return traffic::MakeHost(site_.simulation, site_.host_name, uncores_.front(), driver_,
                           site_.address.ip, costs);
}

process::DriverProbe Ntb::driver() {
  return [this](process::Kernel& kernel, const process::Interface& interface, uint32_t index) {
    return std::make_unique<process::ntrdma::Device>(kernel, uncores_.front(), driver_, interface,
                                                     index);
  };
}

void Ntb::SendFrame(net::FramePtr frame) {
  if (cable_ != nullptr) cable_->SendFrame(bridge(), std::move(frame));
}

void Ntb::ListenForFrames(std::function<void(net::FramePtr)> receive) {
  if (cable_ != nullptr) cable_->ListenForFrames(bridge(), std::move(receive));
}

std::vector<pci::Function*> Ntb::functions() {
  std::vector<pci::Function*> functions;
  for (ntb::Uncore& uncore : uncores_) functions.push_back(&uncore.bridge.function());
  for (ntb::Uncore& uncore : uncores_) {
    for (ntb::ioat::Engine& engine : uncore.engines) functions.push_back(&engine.function());
  }
  return functions;
}

}  // namespace weft::scenarios
