// What the careless drivers of network adapters share: a bus, and a cable that leads back.
#pragma once

#include <cstdint>
#include <vector>

#include "model/core/timer.h"
#include "model/nic/adapter.h"
#include "tests/fuzz/bus.h"

namespace weft::fuzz {

inline const net::MacAddress kOwnMac = net::MacAddress::FromNumber(0x0200'0000'0001);
inline const net::MacAddress kPeerMac = net::MacAddress::FromNumber(0x0200'0000'0002);
inline const net::IpAddress kOwnAddress = net::IpAddress::V4(0xc612'0001);
inline const net::IpAddress kPeerAddress = net::IpAddress::V4(0xc612'0002);

// Any frame that a host could make of `frame`, or null.
net::FramePtr Damaged(const net::Frame& frame, Input& input);

// One adapter is both ends: what it sends to its peer comes back as if the peer had sent it.
class AdapterDriver : private net::Port::Medium {
 public:
  AdapterDriver(Simulation& simulation, nic::Adapter& adapter, Input& input);

  // Each of these goes on to the end of the input, and then checks that a reset ends all work.
  void FuzzFromTheHost();
  void FuzzFromTheWire();

 protected:
  // Brings the device up, with queues that are ready for work.
  virtual void Start() = 0;
  virtual void MakeQueues() = 0;
  virtual void PostWork() = 0;
  // A command, a doorbell or a register access.
  virtual void Meddle() = 0;

  // Whether the driver makes a mistake this time. It makes none while the wire is under test.
  bool Slips(uint32_t one_in) { return careless_ && input_.OneIn(one_in); }
  // Of a message: mostly one that fits the data pages.
  uint32_t Length();

  Simulation& simulation_;
  Subscription observer_;
  Input& input_;
  Bus bus_;

 private:
  void Begin();
  void Wait();
  void Disturb();
  void Replay();
  void End();
  void Carry(net::FramePtr&& frame, const Time& finish) override;

  nic::Adapter& adapter_;
  bool careless_ = false;
  DelayLine<net::FramePtr> cable_;
  std::vector<net::Frame> seen_;
};

}  // namespace weft::fuzz
