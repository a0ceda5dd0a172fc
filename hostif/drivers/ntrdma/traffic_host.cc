#include "hostif/drivers/ntrdma/traffic_host.h"

#include <array>
#include <map>
#include <utility>

#include "hostif/drivers/ntrdma/queue_pair.h"

namespace weft::traffic {
namespace {

constexpr uint32_t kEveryRight =
    IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;

// In the order of Operation. The driver refuses the last.
constexpr std::array kOpcodes{IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
                              IBV_WR_ATOMIC_FETCH_AND_ADD};

// The flows' buffers, each registered by itself so that it takes its place in physical memory.
class Buffers : private pci::Host {
 public:
  explicit Buffers(ntrdma::Driver& driver) : driver_(driver), pd_(driver.NewPd()) {}

  uint32_t pd() const { return pd_; }
  driver::Memory& memory() { return memory_; }

  // False if the host's memory is full.
  bool Register(const driver::Buffer& buffer) {
    const std::pair range(format_as(buffer.address), buffer.size);
    if (keys_.contains(range)) return true;
    const std::optional<uint32_t> key = driver_.Register(
        {.pd = pd_, .access = kEveryRight, .iova = range.first, .length = range.second}, *this,
        buffer.address);
    return key && keys_.emplace(range, *key).second;
  }
  // Of the longest buffer among those that start nearest below the address.
  uint32_t KeyOf(pci::DmaAddress address) const {
    const auto above = keys_.upper_bound({format_as(address), UINT64_MAX});
    return above == keys_.begin() ? 0 : std::prev(above)->second;
  }
  ntrdma::Segments SegmentsOf(const driver::Buffer& buffer) const {
    return {
        {{{format_as(buffer.address), static_cast<uint32_t>(buffer.size), KeyOf(buffer.address)}}},
        1};
  }

 private:
  pci::MemoryWindow WindowAt(pci::DmaAddress address) override { return memory_.WindowAt(address); }
  void Interrupt(uint32_t /*vector*/) override {}

  ntrdma::Driver& driver_;
  uint32_t pd_;
  driver::Memory memory_{[] {}};
  std::map<std::pair<uint64_t, uint64_t>, uint32_t> keys_;  // By address and size.
};

class NtbEndpoint final : public Endpoint {
 public:
  NtbEndpoint(ntrdma::Driver& driver, Buffers& buffers, const QpSettings& settings, User& user)
      : driver_(driver),
        buffers_(buffers),
        settings_(settings),
        qp_(driver, buffers.pd(), {.completion = [&user](const auto& completion) {
              user.OnCompletion({.status = static_cast<driver::WcStatus>(completion.status),
                                 .of_send_queue = !completion.of_receive(),
                                 .id = static_cast<uint32_t>(completion.id),
                                 .size = completion.length,
                                 .immediate = completion.immediate});
            }}) {}

  void Expose(const driver::Buffer& buffer) override { fits_ &= buffers_.Register(buffer); }

  SetupTask Create() override {
    qp_.Modify(IBV_QPS_INIT, {});
    co_await driver_.Synchronise();
    if (!fits_) co_return {"the host's memory has no room for the buffers"};
    co_return Done{};
  }

  EndpointAddress Address(const driver::Buffer& target) const override {
    return {.qp = qp_.number(), .rkey = buffers_.KeyOf(target.address)};
  }

  SetupTask Connect(const EndpointAddress& peer, const net::MacAddress& /*next_hop*/,
                    uint32_t /*path_mtu*/) override {
    rkey_ = peer.rkey;
    qp_.Modify(IBV_QPS_RTS, {.access = kEveryRight,
                             .remote_qp = peer.qp,
                             .timeout = settings_.timeout,
                             .retry_count = settings_.retry_count});
    co_return co_await driver_.Synchronise();
  }

  void Post(const Request& request) override {
    const bool announced = request.operation == Operation::kWrite && request.immediate;
    qp_.PostSend({.id = request.id,
                  .opcode = announced ? IBV_WR_RDMA_WRITE_WITH_IMM
                                      : kOpcodes[static_cast<size_t>(request.operation)],
                  .segments = buffers_.SegmentsOf(request.local),
                  .inline_data = {request.inline_data.begin(), request.inline_data.end()},
                  .remote_address = format_as(request.remote),
                  .rkey = rkey_,
                  .immediate = request.immediate.value_or(0)});
  }

  void PostReceive(const driver::Buffer& room) override {
    qp_.PostReceive({.segments = buffers_.SegmentsOf(room)});
  }

  uint64_t packets(Operation /*operation*/) const override { return qp_.requests_sent(); }

 private:
  ntrdma::Driver& driver_;
  Buffers& buffers_;
  uint32_t rkey_ = 0;
  const QpSettings& settings_;
  ntrdma::QueuePair qp_;
  bool fits_ = true;
};

class NtbHost final : public Host {
 public:
  NtbHost(Simulation& simulation, const std::string& name, ntb::Uncore& uncore,
          const ntrdma::Config& config, const net::IpAddress& address, const HostCosts& costs)
      : Host(costs),
        address_(address),
        driver_(simulation, name + "/ntrdma_0", uncore, config),
        buffers_(driver_) {}

  SetupTask Start() override { co_return co_await driver_.Start(); }

  std::unique_ptr<Endpoint> NewEndpoint(const QueueSizes& /*sizes*/, const QpSettings& settings,
                                        uint64_t /*seed*/, Endpoint::User& user) override {
    return std::make_unique<NtbEndpoint>(driver_, buffers_, settings, user);
  }

  net::IpAddress AddressFor(const QpSettings& /*settings*/) const override { return address_; }
  // A message is not cut into packets.
  uint32_t PathMtuFor(const Flow& /*flow*/) const override { return ntrdma::Limits::kMessageBytes; }
  const std::string& device_name() const override { return driver_.name(); }
  std::optional<std::string_view> WhyBlocked() const override {
    if (driver_.link_up()) return std::nullopt;
    return "the link to its peer is not up";
  }
  driver::Memory& memory() override { return buffers_.memory(); }

 private:
  net::IpAddress address_;
  ntrdma::Driver driver_;
  Buffers buffers_;
};

}  // namespace

std::unique_ptr<Host> MakeHost(Simulation& simulation, const std::string& name, ntb::Uncore& uncore,
                               const ntrdma::Config& config, const net::IpAddress& address,
                               const HostCosts& costs) {
  return std::make_unique<NtbHost>(simulation, name, uncore, config, address, costs);
}

}  // namespace weft::traffic
