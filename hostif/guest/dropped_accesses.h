// QEMU drops a guest's access to a function that decodes no memory, and only logs it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "model/pci/function.h"

namespace weft::guest {

struct DroppedAccess {
  const pci::Function& function;
  std::string_view verb;
  uint32_t bar;
  uint64_t offset;
};

class DroppedAccesses {
 public:
  using Handler = std::function<void(const DroppedAccess&)>;

  DroppedAccesses(std::vector<pci::Function*> functions, Handler handler)
      : functions_(std::move(functions)), handler_(std::move(handler)) {}

  // Takes more of QEMU's output, and returns its whole lines that tell of something else.
  std::string Filter(std::string_view output);

 private:
  void Report(std::string_view verb, uint64_t address) const;

  std::vector<pci::Function*> functions_;
  Handler handler_;
  std::string line_;
};

}  // namespace weft::guest
