# Libraries that come from the system's packages.
package(default_visibility = ["//visibility:public"])

cc_library(
    name = "systemc",
    # The library was built as C++17 and checks that at link time.
    defines = ["SC_CPLUSPLUS=201703L"],
    linkopts = ["-lsystemc"],
)

cc_library(
    name = "fmt",
    linkopts = ["-lfmt"],
)

cc_library(
    name = "isal",
    linkopts = ["-lisal"],
)

cc_library(
    name = "absl_containers",
    linkopts = [
        "-labsl_raw_hash_set",
        "-labsl_hash",
        "-labsl_city",
        "-labsl_low_level_hash",
        "-labsl_raw_logging_internal",
    ],
)

cc_library(
    name = "absl_strings",
    linkopts = [
        "-labsl_strings",
        "-labsl_throw_delegate",
    ],
)

cc_library(
    name = "unicode",
    linkopts = [
        "-licuuc",
        "-lunistring",
    ],
)

cc_library(
    name = "elfutils",
    linkopts = [
        "-ldw",
        "-lelf",
    ],
)

cc_library(
    name = "asio",
    linkopts = ["-pthread"],
)

cc_library(
    name = "protobuf",
    linkopts = ["-lprotobuf"],
)

cc_library(
    name = "gtest",
    testonly = True,
    linkopts = [
        # Whole, or the main() in SystemC's library would be taken instead.
        "-Wl,--whole-archive,-lgmock_main,--no-whole-archive",
        "-lgmock",
        "-lgtest",
        # A test links quickly, since its speed does not matter.
        "-Wl,--lto-O0",
        "-pthread",
    ],
)
