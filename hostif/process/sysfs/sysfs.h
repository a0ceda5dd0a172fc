// What a host shows of itself and its devices in /sys, /proc and /etc.
#pragma once

#include <set>
#include <string>

#include "hostif/process/sysfs/machine.h"
#include "hostif/process/sysfs/tree.h"
#include "hostif/process/uverbs/device.h"

namespace weft::process::sysfs {

// These are the host's own, with all below them. One that ends in a colon is the start of a name.
std::set<std::string> HostPrefixes(const uverbs::Devices& devices);

// Its live files refer to `kernel` and `devices`.
void DescribeHost(Tree& tree, const Kernel& kernel, const uverbs::Devices& devices, dev_t rdma_cm,
                  const Processors& processors);
// Makes anew what lasts only until the host restarts.
void DescribeBoot(Tree& tree, Random entropy);
// Lists the device where programs look for one, or takes it off those lists.
void ListDevice(Tree& tree, const uverbs::Device& device, bool listed);

}  // namespace weft::process::sysfs
