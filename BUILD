# The layers. A package's default visibility names the group of those that may include it.

package_group(
    name = "above_hosts",
    packages = [
        "//scenarios/...",
        "//tests/...",
        "//tools/...",
    ],
)

package_group(
    name = "fabric_users",
    includes = [":above_hosts"],
    packages = ["//fabric/..."],
)

package_group(
    name = "host_users",
    includes = [":above_hosts"],
    packages = ["//hostif/..."],
)

package_group(
    name = "device_users",
    includes = [":host_users"],
)

package_group(
    name = "adapter_users",
    includes = [":host_users"],
    packages = ["//model/..."],
)

package_group(
    name = "foundation_users",
    includes = [
        ":fabric_users",
        ":host_users",
    ],
    packages = ["//model/..."],
)
