// Verbs straight over an NTB, in the manner of NTRDMA: the link, the regions and the peer's mirror.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "hostif/drivers/common/task.h"
#include "hostif/drivers/ntrdma/config.h"
#include "hostif/drivers/ntrdma/handshake.h"
#include "hostif/drivers/ntrdma/hardware.h"
#include "hostif/drivers/ntrdma/mailbox.h"
#include "hostif/drivers/ntrdma/regions.h"

namespace weft::ntrdma {

class QueuePair;

struct MirroredQp {
  QpState qp;
  Fifo<Segments> receives;
};

// Made before time first moves. Callbacks come from timers.
class Driver : private Handshake::Listener {
 public:
  // Any may be left empty.
  struct Handlers {
    std::function<void(bool up)> link_change;
    std::function<void(const Mad&)> mad;
  };

  // `name` is its place in findings: "a/ntrdma_0".
  Driver(Simulation& simulation, std::string name, ntb::Uncore& uncore, const Config& config);

  // Ready once the link is up, or after a timeout. The handshake keeps trying after that.
  Future<> Start();

  uint32_t NewPd() { return ++last_pd_; }
  // Of memory that `backing` has at `at`. `wanted` gives all but the key and the physical address.
  // Returns the key, or nothing if the host's memory is full.
  std::optional<uint32_t> Register(Region wanted, pci::Host& backing, pci::DmaAddress at);
  // Ready when neither side can touch the memory any more.
  Future<> Deregister(uint32_t key);
  // Ready when the peer has seen all that was done here so far, and this side all that the
  // peer had done by then; or when the link is down.
  Future<> Synchronise();
  void Send(Transfer transfer) { mailbox_.Send(std::move(transfer)); }

  Simulation& simulation() const { return simulation_; }
  const std::string& name() const { return name_; }
  const Config& config() const { return config_; }
  Handlers& handlers() { return handlers_; }
  bool link_up() const { return handshake_.up(); }
  LinkState link_state() const { return handshake_.state(); }
  const Regions& regions() const { return regions_; }
  size_t qp_count() const { return qps_.size(); }

 private:
  friend class QueuePair;

  void OnQuiesce(bool was_up) override;
  uint64_t OnPrepare() override { return mailbox_.Prepare(); }
  void OnUp(uint64_t peer_ring) override;
  void OnHeartbeat() override;
  void OnInterrupt();
  void Collect();
  void Synchronise(std::function<void()> done);

  void Take(const Credit& /*credit*/) {}
  void Take(const Region& region) { peer_regions_[region.key] = region; }
  void Take(const RegionGone& gone) { peer_regions_.erase(gone.key); }
  void Take(const QpState& qp);
  void Take(const ReceivePosted& receive);
  void Take(const Request& request);
  void Take(const Answer& answer);
  void Take(const Refusal& refusal);
  void Take(const Sync& sync);
  void Take(const Synced& synced);
  void Take(const Mad& mad) const;

  uint32_t AddQp(QueuePair& qp);
  QueuePair* FindQp(uint32_t number) const;

  Simulation& simulation_;
  std::string name_;
  Config config_;
  Hardware hardware_;
  Handshake handshake_;
  Mailbox mailbox_;
  Timer interrupt_;
  Timer starting_;
  std::function<void()> started_;
  Handlers handlers_;
  // The callbacks of barriers that wait for the peer, and of those that end since the link is down.
  Fifo<std::function<void()>> barriers_;
  DelayLine<std::function<void()>> passed_;

  uint32_t last_pd_ = 0;
  uint32_t last_key_ = 0;
  uint32_t last_qp_ = 0;
  Regions regions_;
  std::map<uint32_t, QueuePair*> qps_;
  Regions peer_regions_;
  std::map<uint32_t, MirroredQp> peer_qps_;
};

}  // namespace weft::ntrdma
