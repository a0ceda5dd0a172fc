// Holds a device's writes up on their way to memory, as a busy host may. They keep their order.
#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "hostif/process/syscalls/bytes.h"
#include "model/core/timer.h"
#include "model/pci/host.h"

namespace weft::process {

struct WriteDelay {
  // So many cache lines land at once, and the others after `span`.
  size_t lines_landed = 0;
  Time span;
};

class LateWrites {
 public:
  using Land = std::function<bool(pci::DmaAddress, ByteView)>;

  LateWrites(Simulation& simulation, std::function<WriteDelay(size_t lines)> choose, Land land)
      : choose_(std::move(choose)),
        land_(std::move(land)),
        timer_(simulation, [this] { Flush(); }) {}

  bool Write(pci::DmaAddress address, ByteView bytes);
  void Flush();

 private:
  std::function<WriteDelay(size_t)> choose_;
  Land land_;
  Timer timer_;
  std::vector<std::pair<pci::DmaAddress, std::vector<uint8_t>>> held_;
  size_t held_bytes_ = 0;
};

}  // namespace weft::process
