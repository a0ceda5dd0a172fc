// A host's PCI bus, as lspci and hwloc read it.
#pragma once

#include <string>

#include "hostif/process/sysfs/machine.h"
#include "hostif/process/sysfs/tree.h"
#include "hostif/process/uverbs/device.h"

namespace weft::process::sysfs {

std::string RootBusDirectory();
// Of the device's first function.
std::string PciAddressOf(const uverbs::Device& device);
std::string PciDirectoryOf(const uverbs::Device& device);

void DescribePciBus(Tree& tree, const uverbs::Devices& devices, const Processors& processors);

}  // namespace weft::process::sysfs
