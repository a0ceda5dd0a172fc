"""For gdb: keeps the symbols of a guest's kernel and modules loaded, as modules come and go.

Weft adds a call of load_symbols() to a copy of this file.
"""

import os
import re
import shutil
import struct
import tempfile
from typing import Any, Callable, Iterator

import gdb  # type: ignore


def quoted(path: bytes) -> str:
    """Without links, since gdb knows a file by its real name."""
    return re.sub(r"([^\w/.+-])", r"\\\1", os.fsdecode(os.path.realpath(path)))


def copy_without_addresses(module: bytes, copy: bytes) -> None:
    """If the linker gave any section an address, gdb looks for the module's variables in .text."""
    shutil.copyfile(module, copy)
    with open(copy, "r+b") as file:
        # e_shoff, e_shentsize and e_shnum.
        table, size, count = struct.unpack("<40xQ10xHH", file.read(62))
        for index in range(count):
            file.seek(table + index * size + 16)  # sh_addr.
            file.write(bytes(8))


def sections_of(module: Any) -> dict[str, int]:
    """The addresses that /sys/module/NAME/sections shows."""
    sections: dict[str, int] = {}
    attributes = module["sect_attrs"]["grp"]["bin_attrs"]
    while attribute := attributes[len(sections)]:
        address = attribute["private"]
        if not address:  # Before Linux 6.14.
            whole = gdb.lookup_type("struct module_sect_attr")
            address = attribute.cast(whole.pointer())["address"]
        sections[attribute["attr"]["name"].string()] = int(address) % 2**64
    return sections


def loaded_modules() -> Iterator[Any]:
    head = gdb.lookup_static_symbol("modules") or gdb.lookup_global_symbol("modules")
    module_type = gdb.lookup_type("struct module")
    offset = module_type["list"].bitpos // 8
    node = head.value()["next"]
    while node != head.value().address:
        yield gdb.Value(int(node) - offset).cast(module_type.pointer())
        node = node["next"]


def is_starting(module: Any) -> bool:
    return str(module["state"]) == "MODULE_STATE_COMING"


class Hook(gdb.Breakpoint):  # type: ignore
    """Calls `action` whenever the kernel enters a function whose first argument is a module."""

    def __init__(self, function: str, action: Callable[[Any], None]) -> None:
        # At the guest's first instruction there is no kernel in memory to put a trap in.
        super().__init__(f"*{function}", gdb.BP_HARDWARE_BREAKPOINT, internal=True)
        self.action = action

    def stop(self) -> bool:
        self.action(gdb.parse_and_eval("(struct module *)$rdi"))
        return False


class Modules:
    def __init__(self, files: dict[str, bytes]) -> None:
        self.files = files
        # Whether each was still starting, and so had its .init sections.
        self.loaded: dict[str, bool] = {}
        self.attached = False
        self.copies = tempfile.TemporaryDirectory()

    def copy_of(self, name: str) -> bytes:
        return os.fsencode(f"{self.copies.name}/{name}.ko")

    def remove(self, name: str) -> None:
        gdb.execute(f"remove-symbol-file {quoted(self.copy_of(name))}", to_string=True)
        os.unlink(self.copy_of(name))
        del self.loaded[name]

    def add(self, module: Any) -> None:
        name = module["name"].string()
        if name not in self.files or not module["sect_attrs"]:
            return
        # It may be back at another address, or be another build.
        if name in self.loaded:
            self.remove(name)
        copy, starting = self.copy_of(name), is_starting(module)
        copy_without_addresses(self.files[name], copy)
        places = " ".join(f"-s {section} {address:#x}"
                          for section, address in sections_of(module).items()
                          if re.fullmatch(r"[\w.]+", section)
                          and section not in (".symtab", ".strtab")
                          and (starting or not section.startswith(".init")))
        gdb.execute(f"add-symbol-file {quoted(copy)} {places}", to_string=True)
        self.loaded[name] = starting

    def on_start(self, module: Any) -> None:
        """It may lie where another module was, or the .init sections that Linux has since freed."""
        present = {each["name"].string(): each for each in loaded_modules()}
        for name, was_starting in list(self.loaded.items()):
            if name not in present:
                self.remove(name)
            elif was_starting and not is_starting(present[name]):
                self.add(present[name])
        self.add(module)

    def on_stop(self, _event: Any) -> None:
        """The first stop is when gdb connects. The guest may have been running without it."""
        if self.attached:
            return
        self.attached = True
        Hook("do_init_module", self.on_start)
        try:
            modules = list(loaded_modules())
        except gdb.MemoryError:
            return  # The kernel has not started.
        for module in modules:
            self.add(module)


def load_symbols(kernel: bytes, files: dict[str, bytes]) -> None:
    if kernel:
        gdb.execute(f"file {quoted(kernel)}")
    if not gdb.lookup_static_symbol("do_init_module"):
        print("weft: this kernel has no debugging information, so no module gets its symbols")
        return
    gdb.execute("set breakpoint pending on")
    gdb.events.stop.connect(Modules(files).on_stop)
