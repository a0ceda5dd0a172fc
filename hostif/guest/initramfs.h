// One guest's initramfs: the image's, followed by the agent and that guest's settings.
#pragma once

#include <span>
#include <string>

#include "hostif/guest/guest.h"
#include "hostif/guest/slots.h"
#include "model/core/result.h"

namespace weft::guest {

// `writable_directory` may be empty.
ErrorOr<Done> WriteInitramfs(const Image& image, const GuestConfig& config,
                             std::span<const PciAddress> functions,
                             const std::string& writable_directory, const std::string& path);

}  // namespace weft::guest
