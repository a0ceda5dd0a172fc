// The processors, memory and load that programs see on the virtual clock. They are the same in each
// run, whatever else the real machine does.
#pragma once

#include <set>
#include <string>

#include "hostif/process/syscalls/kernel.h"
#include "hostif/process/sysfs/machine.h"
#include "hostif/process/sysfs/tree.h"

namespace weft::process::sysfs {

class VirtualMachine {
 public:
  VirtualMachine(const Kernel& kernel, uint32_t processors)
      : kernel_(kernel),
        count_(processors),
        random_(kernel.simulation.RandomStream(kernel.name + "/entropy")) {}

  static std::set<std::string> Prefixes();
  Processors processors() const { return ProcessorRange(0, count_ - 1, count_); }
  uint64_t NextRandom() { return random_.Next(); }
  // Its live files refer to this.
  void Describe(Tree& tree);

 private:
  void DescribeProcessor(Tree& tree, uint32_t number) const;
  std::string ProcessorInfo() const;
  std::string Statistics() const;

  const Kernel& kernel_;
  uint32_t count_;
  Random random_;
};

}  // namespace weft::process::sysfs
