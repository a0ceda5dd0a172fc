// The RoCE NIC as an RDMA device: what mlx5_ib makes of the card.
#pragma once

#include <map>
#include <memory>
#include <unordered_map>

#include "hostif/driver/gsi.h"
#include "hostif/driver/roce_driver.h"
#include "hostif/process/mlx5/flows.h"
#include "hostif/process/verbs/device.h"
#include "model/core/timer.h"

namespace weft::process::mlx5 {

class Cq;
class Qp;
class Srq;
struct XrcDomain;

inline constexpr uint32_t kMostSrqSegments = 31;
inline constexpr uint16_t kLongestModeration = 4095;  // In microseconds.

class Device : public verbs::Device {
 public:
  // What Linux makes of a command that is not answered, and of one that fails.
  static constexpr double kCommandSeconds = 60;
  static constexpr Errno kTimedOut = ETIMEDOUT;
  static Errno ErrnoOf(roce::Status status);

  Device(Kernel& kernel, roce::Nic& nic, const Interface& interface, uint32_t index);

  void Start(std::function<void()> probed) override;
  ib_uverbs_ex_query_device_resp QueryDevice() const override;
  ib_uverbs_query_port_resp QueryPort() const override;
  std::optional<verbs::Gid> GidAt(uint32_t index) const override;
  CounterView HardwareCounters() const override;
  std::vector<verbs::Attribute> Attributes() const override;
  std::unique_ptr<verbs::Provider> NewProvider(verbs::Context& context) override;
  void SendMad(ByteView mad, const verbs::Path& path) override;

  driver::RoceDriver& driver() { return driver_; }
  // Whom the card's events are for.
  std::unordered_map<roce::CqNumber, Cq*>& cqs() { return cqs_; }
  // The receiving end of XRC may have several handles.
  std::unordered_multimap<roce::QpNumber, Qp*>& qps() { return qps_; }
  std::unordered_map<roce::SrqNumber, Srq*>& srqs() { return srqs_; }
  std::map<FileId, std::weak_ptr<XrcDomain>>& xrc_domains() { return xrc_domains_; }
  FlowRules& flows() { return flows_; }
  // Makes a key differ from those that had its index before it.
  uint8_t NextKeyVariant() { return ++key_variant_; }

  static roce::AddressPath AddressPathOf(const verbs::Path& path);

 private:
  void ListenToCard();
  // Puts it on the interface's VLAN, if there is one.
  void TagGid(uint32_t index, driver::StatusCallback done);

  void Fail();

  roce::Nic& nic_;
  driver::RoceDriver driver_;
  driver::Gsi gsi_;
  Timer recovery_;
  std::unordered_map<roce::CqNumber, Cq*> cqs_;
  std::unordered_multimap<roce::QpNumber, Qp*> qps_;
  std::unordered_map<roce::SrqNumber, Srq*> srqs_;
  std::map<FileId, std::weak_ptr<XrcDomain>> xrc_domains_;
  FlowRules flows_;
  uint8_t key_variant_ = 0;
};

}  // namespace weft::process::mlx5
