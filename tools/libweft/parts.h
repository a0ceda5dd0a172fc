// What lies behind a Fabric: the world of a scenario, with every device still to be plugged in.
#pragma once

#include <weft/fabric.h>

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "model/pci/function.h"
#include "scenarios/run/world.h"

namespace weft::api {

class Fabric::Parts {
 public:
  struct Unplugged {
    uint32_t host;
    pci::Function* function;
  };

  Parts(const Scenario& scenario, bool owns_kernel);

  bool owns_kernel() const { return owns_kernel_; }
  scenarios::World& world() { return world_; }
  const std::vector<Unplugged>& devices() const { return devices_; }
  // In devices(). Throws if there is none.
  size_t IndexOf(std::string_view device) const;

 private:
  // Throws if another exists.
  struct Solitude {
    Solitude();
    Solitude(const Solitude&) = delete;
    ~Solitude();
  } solitude_;
  bool owns_kernel_;
  scenarios::Plan plan_;
  scenarios::World world_;
  std::vector<Unplugged> devices_;
};

}  // namespace weft::api
