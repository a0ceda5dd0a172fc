// Follows the kernel's log for the errors that drivers report about their devices.
#pragma once

#include <string>
#include <vector>

#include "hostif/os/descriptor.h"

namespace weft::guest {

class DriverErrors {
 public:
  // Begins at the present end of the log.
  DriverErrors();

  // Readable when the log has grown.
  const os::Descriptor& descriptor() const { return log_; }
  // Since the last call.
  std::vector<std::string> Take();

 private:
  os::Descriptor log_;
};

}  // namespace weft::guest
