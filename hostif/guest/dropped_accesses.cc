#include "hostif/guest/dropped_accesses.h"

#include <cstdlib>
#include <utility>

namespace weft::guest {

std::string DroppedAccesses::Filter(std::string_view output) {
  std::string others;
  for (const char c : output) {
    line_ += c;
    if (c != '\n') continue;
    const std::string line = std::exchange(line_, {});
    if (!line.starts_with("Invalid read at ") && !line.starts_with("Invalid write at ")) {
      others += line;
    } else if (line.find("region '(null)'") != std::string::npos) {
      Report(line.starts_with("Invalid read") ? "read" : "write",
             strtoull(&line[line.find('0')], nullptr, 16));
    }
  }
  return others;
}

void DroppedAccesses::Report(std::string_view verb, uint64_t address) const {
  for (const pci::Function* function : functions_) {
    for (uint32_t bar = 0; bar < pci::kBars; ++bar) {
      const uint64_t size = function->description().bars[bar].size;
      const uint64_t start = size != 0 ? function->config().BarAddress(bar) : 0;
      if (start != 0 && address - start < size) handler_({*function, verb, bar, address - start});
    }
  }
}

}  // namespace weft::guest
