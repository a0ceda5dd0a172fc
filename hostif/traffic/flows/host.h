// A simulated host: a driver of some device, and the QPs that flows make on it.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "hostif/drivers/common/memory.h"
#include "hostif/drivers/common/task.h"
#include "hostif/drivers/common/verbs.h"
#include "hostif/traffic/flows/flow.h"
#include "hostif/traffic/flows/host_costs.h"
#include "model/core/result.h"
#include "model/nic/adapter.h"

namespace weft::traffic {

using SetupTask = Task<ErrorOr<Done>>;

// Turns the status with which a driver's task fails into a message.
template <typename T, typename Status>
Task<ErrorOr<T>> AsSetup(Task<Expected<T, Status>> task) {
  const Expected<T, Status> result = co_await task;
  if (result.ok()) co_return *result;
  co_return fmt::format("a command failed with status {:#x}", static_cast<uint8_t>(result.error()));
}

struct Request {
  uint32_t id = 0;  // Below the send depth.
  Operation operation = Operation::kSend;
  // The data: in memory, or copied into the work request.
  driver::Buffer local;
  ByteView inline_data;
  pci::DmaAddress remote{};
  std::optional<uint32_t> immediate;
  // The rest are only for transports that shape requests.
  std::optional<uint32_t> rkey;  // Of a region.
  bool signalled = true;
  bool rings = true;
};

struct Region {
  uint32_t key = 0;
  pci::DmaAddress start{};
};

struct Completion {
  driver::WcStatus status = driver::WcStatus::kSuccess;
  uint8_t vendor_error = 0;
  bool of_send_queue = false;
  uint32_t id = 0;  // Of a request.
  uint32_t size = 0;
  std::optional<uint32_t> immediate;
};

struct QueueSizes {
  uint32_t sends = 0;
  uint32_t receives = 0;
  uint32_t inline_bytes = 0;
};

// What the peer of a QP must know of it.
struct EndpointAddress {
  net::IpAddress gid;
  uint32_t qp = 0;
  uint32_t first_psn = 0;
  uint32_t rkey = 0;
};

// One QP, which talks to one other. Its owner keeps within its queues' sizes.
class Endpoint {
 public:
  class User {
   public:
    virtual ~User() = default;
    // The completion has just landed. Taking it has cost no time yet.
    virtual void OnCompletion(const Completion& completion) = 0;
    virtual void OnDeviceFailure() = 0;
  };

  virtual ~Endpoint() = default;

  // Before Create(): memory of its host that requests will name.
  virtual void Expose(const driver::Buffer& /*buffer*/) {}
  virtual SetupTask Create() = 0;
  // Once created. The peer will read or write `target`.
  virtual EndpointAddress Address(const driver::Buffer& target) const = 0;
  // `peer` is on the same kind of device.
  virtual SetupTask Connect(const EndpointAddress& peer, const net::MacAddress& next_hop,
                            uint32_t path_mtu) = 0;
  // With instant commands: destroys the QP, and gives back all that it had.
  virtual void Close() {}
  virtual void Post(const Request& request) = 0;
  virtual void PostReceive(const driver::Buffer& room) = 0;
  // Nobody will use it again. Called after each further completion too.
  virtual void Abandon() {}
  // So far, as FlowResult counts them.
  virtual uint64_t packets(Operation operation) const = 0;
  // Nothing if the device shows no more than its completions.
  virtual std::optional<FlowSample> Sample() const { return std::nullopt; }
};

// Each kind of device has its own.
class Host {
 public:
  virtual ~Host() = default;

  // Before Start(): makes room in the CQ, for a connection. Entries are taken as they land, so
  // those that connect `late` share their room.
  void ExpectCompletions(uint64_t count, bool late) {
    constexpr uint64_t kSharers = 16;
    constexpr uint64_t kMinShared = 1000;
    if (!late) completions_ += count;
    if (late) shared_completions_ = std::max({shared_completions_, kSharers * count, kMinShared});
  }
  virtual SetupTask Start() = 0;
  // Once started. `settings` and `user` outlive it.
  virtual std::unique_ptr<Endpoint> NewEndpoint(const QueueSizes& sizes, const QpSettings& settings,
                                                uint64_t seed, Endpoint::User& user) = 0;

  // One of those, over memory that nobody looks at.
  virtual Task<ErrorOr<Region>> Register(const Regions& /*regions*/) {
    co_return std::string("the device has no regions");
  }

  // See nic::Adapter. Only for transports that have them.
  virtual void SetInstantCommands(bool /*instant*/) {}

  // The address by which a flow's packets know this host.
  virtual net::IpAddress AddressFor(const QpSettings& settings) const = 0;
  // The most data that the device would put in one of the flow's packets.
  virtual uint32_t PathMtuFor(const Flow& flow) const = 0;
  // The device's place in findings: "a/mlx5_0".
  virtual const std::string& device_name() const = 0;
  // Where it sends packets for itself.
  virtual net::MacAddress mac() const { return {}; }
  // Once started: why it can connect to nobody, if that is so.
  virtual std::optional<std::string_view> WhyBlocked() const { return std::nullopt; }
  virtual driver::Memory& memory() = 0;
  // For data that nobody looks at. All such buffers of a host have one address.
  driver::Buffer Scratch(uint32_t size) {
    if (scratch_.size == 0) scratch_ = memory().AllocateUnwatched(FlowLimits::kSize.count());
    return scratch_.Slice(0, size);
  }

  const HostCosts& costs() const { return costs_; }
  bool failed() const { return failed_; }

 protected:
  explicit Host(const HostCosts& costs) : costs_(costs) {}

  uint64_t expected_completions() const { return completions_ + shared_completions_; }
  // Returns the user's number, counted from zero.
  uint32_t AddUser(Endpoint::User& user) {
    if (free_users_.empty()) {
      free_users_.push_back(static_cast<uint32_t>(users_.size()));
      users_.emplace_back();
    }
    const uint32_t number = free_users_.back();
    free_users_.pop_back();
    users_[number] = &user;
    return number;
  }
  void RemoveUser(uint32_t number) {
    users_[number] = nullptr;
    free_users_.push_back(number);
  }
  void Fail() {
    if (std::exchange(failed_, true)) return;
    for (Endpoint::User* user : users_) {
      if (user != nullptr) user->OnDeviceFailure();
    }
  }

 private:
  HostCosts costs_;
  driver::Buffer scratch_;
  uint64_t completions_ = 0;
  uint64_t shared_completions_ = 0;
  std::vector<Endpoint::User*> users_;
  std::vector<uint32_t> free_users_;
  bool failed_ = false;
};

}  // namespace weft::traffic
