#include "hostif/guest/agent/driver_errors.h"

#include <fcntl.h>
#include <syslog.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <string_view>

namespace weft::guest {

DriverErrors::DriverErrors() : log_(open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {
  lseek(log_.get(), 0, SEEK_END);
}

// A read gives one record: "PRIORITY,...;MESSAGE", and then lines such as " DEVICE=+pci:...".
std::vector<std::string> DriverErrors::Take() {
  std::vector<std::string> errors;
  char buffer[8192];
  for (;;) {
    const ssize_t size = read(log_.get(), buffer, sizeof buffer - 1);
    if (size < 0 && errno == EPIPE) continue;  // Records were overwritten.
    if (size <= 0) return errors;
    buffer[size] = '\0';
    const std::string_view record(buffer, size);
    if (strtol(buffer, nullptr, 10) > LOG_ERR || record.find("\n DEVICE=") == record.npos) continue;
    const size_t start = record.find(';') + 1;
    errors.emplace_back(record.substr(start, record.find('\n') - start));
  }
}

}  // namespace weft::guest
