#!/bin/bash
# Fills DIRECTORY with what guests boot from: qemu, and the stable kernel with its initramfs and
# modules/. The other kernels get the folders backports/ and debug/. Debian's two have parts:
#   headers   headers/, to build modules against
#   source    the drivers that Debian leaves out, built unmodified, with their sources in source/
#   symbols   symbols/, from Debian's package of debugging information
#
# Packages come from the Debian mirror that this machine uses, or from $WEFT_DEBIAN_MIRROR. They are
# checked by apt and unpacked, not installed, so this needs no root.
set -euo pipefail
PATH=/usr/sbin:/usr/bin:/sbin:/bin
export LC_ALL=C

readonly target=${1:?usage: prepare.sh DIRECTORY [stable | backports | debug] [PART]}
readonly kernel=${2:-stable} part=${3:-}
home=$target/$kernel
[[ $kernel != stable ]] || home=$target
readonly home product=$home${part:+/$part}
# Runs that need something else do not wait for the long build of the debug kernel.
stem=$target
[[ $kernel != debug ]] || stem=$target.debug
readonly stem work=$stem.partial log=$stem.log
readonly image=$work/image
readonly debug_config=${0%/*}/debug.config
readonly keyring=/usr/share/keyrings/debian-archive-keyring.gpg
# vfio-user came with QEMU 10.1, which this release has among its backports.
readonly qemu_release=trixie
readonly kernel_series=6.12
# What a guest needs to mount this machine's files and to reach the launcher.
readonly boot_modules=(virtio_pci virtio_console 9p 9pnet_virtio overlay)
# Kept uncompressed, since an emulated processor is slow at xz.
readonly driver_modules=(mlx5_ib rdma_ucm ib_umad ioatdma rdma_rxe crc32_generic)
# The modules that are built: folders and objects of the kernel's tree, and their options.
readonly built=(drivers/infiniband/hw/efa/ drivers/ntb/ drivers/net/ntb_netdev.o)
readonly built_options=(INFINIBAND_EFA NTB NTB_INTEL NTB_TRANSPORT NTB_TOOL NTB_PERF NTB_PINGPONG
  NTB_MSI_TEST)
# This one is a part of ntb.ko. It changes <linux/ntb.h>, so users' modules are built with it too.
readonly msi_option=(CONFIG_NTB_MSI=y KCPPFLAGS=-DCONFIG_NTB_MSI=1)
# A source/ or headers/ without this file is made again.
readonly stamp=revision-2
# Kept with their sources.
readonly kept=(drivers/dma/ioat tools/testing/selftests/ntb)
# The modules whose symbols are kept. All of them would take 6 GiB.
readonly with_symbols=(drivers/{dma,infiniband,iommu,ntb,nvme,pci,virtio,net/ethernet/mellanox}
  fs/{9p,overlayfs} net/{8021q,9p,rds,smc,sunrpc})

say() { printf 'weft: %s\n' "$*" >&3; }

fail() {
  say "$*"
  exit 1
}

finish() {
  local status=$?
  jobs -p | xargs -r kill
  wait
  rm -rf "$work"
  if ((status == 0)); then
    rm -f "$log"
  elif ((status < 128)); then
    tail -n 8 "$log" | sed 's/^/weft:   /' >&3
  fi
}

# Prints "URI SUITE" for each source of this machine's own Debian release.
own_sources() {
  local release
  release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
  # shellcheck disable=SC2016  # apt expands these.
  apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' \
    'Identifier: Packages' 'Component: main' |
    awk -v release="$release" '$2 == release || $2 == release "-security"' | awk '!seen[$0]++'
}

# Runs an apt program in the private world named $1, where nothing is installed.
apt_in() {
  APT_CONFIG=$work/$1/apt.conf "${@:2}"
}

# Makes the private world $1 from "URI SUITE" lines, and reads its package lists.
make_world() {
  local root=$work/$1
  mkdir -p "$root"/{lists/partial,archives/partial,none,tree}
  sed "s|^|deb [arch=amd64 signed-by=$keyring] |; s|\$| main|" >"$root/sources.list"
  : >"$root/status"
  cat >"$root/apt.conf" <<END
Dir::State "$root";
Dir::State::status "$root/status";
Dir::Cache "$root";
Dir::Etc::sourcelist "$root/sources.list";
Dir::Etc::sourceparts "$root/none";
Dir::Etc::preferences "$root/none/preferences";
Dir::Etc::preferencesparts "$root/none";
Dir::Etc::parts "$root/none";
Acquire::Languages "none";
Acquire::Retries "3";
APT::Install-Recommends "false";
APT::Sandbox::User "$(id -un)";
Debug::NoLocking "true";
END
  # Proxies and certificates carry over. The hooks of the machine's own apt do not.
  apt-config dump | grep -Ei '^Acquire::https?::' >>"$root/apt.conf" || true
  apt_in "$1" apt-get update --error-on=any
}

make_backports_world() {
  printf '%s\n' "$mirror $qemu_release" "$mirror $qemu_release-backports" | make_world "$1"
}

unpack() {
  find "$work/$1/archives" -name '*.deb' -exec dpkg-deb -x {} "$work/$1/tree" \;
}

prepare_qemu() {
  local own
  if own=$(command -v qemu-system-x86_64) && [[ $("$own" -device help) == *vfio-user-pci* ]]; then
    ln -s "$own" "$image/qemu"
    return
  fi
  say "[1/3] fetching QEMU from Debian $qemu_release's backports"
  make_backports_world qemu
  apt_in qemu apt-get install -y --download-only -t "$qemu_release-backports" qemu-system-x86
  unpack qemu
  mv "$work/qemu/tree/usr" "$image/usr"
  rm -rf "$image"/usr/share/{doc,locale,man}
  cat >"$image/qemu" <<'END'
#!/bin/sh
# Runs QEMU with the libraries that it was built for.
usr=${0%/*}/usr
lib=$usr/lib/x86_64-linux-gnu
export QEMU_MODULE_DIR="$lib/qemu"
exec "$lib/ld-linux-x86-64.so.2" --library-path "$lib" "$usr/bin/qemu-system-x86_64" \
  -L "$usr/share/qemu" -L "$usr/share/seabios" "$@"
END
  chmod +x "$image/qemu"
  [[ $("$image/qemu" -device help) == *vfio-user-pci* ]] || fail "that QEMU has no vfio-user-pci"
}

# QEMU can start the ELF file inside a bzImage, which spares each guest unpacking it. The offsets are
# those of Linux's x86 boot protocol. The payload's last four bytes are its size.
uncompress_kernel() {
  local setup_sectors offset size
  read -r setup_sectors < <(od -An -tu1 -j $((0x1f1)) -N1 "$1")
  read -r offset size < <(od -An -tu4 -j $((0x248)) -N8 "$1")
  dd if="$1" bs=1M iflag=skip_bytes,count_bytes skip=$(((setup_sectors + 1) * 512 + offset)) \
    count=$((size - 4)) | zstd -d
}

# Takes the newest kernel whose package's name, after "linux-image-", matches $1.
prepare_kernel() {
  local package parts
  package=$(apt_in kernel apt-cache pkgnames linux-image- | grep -E "^linux-image-$1-amd64\$" |
    sort -V | tail -n 1) || fail "the mirror has no such kernel"
  version=${package#linux-image-}
  # Newer kernels come in several packages.
  mapfile -t parts < <(apt_in kernel apt-cache pkgnames linux- |
    grep -Fx -e "linux-base-$version" -e "linux-binary-$version" -e "linux-modules-$version")
  (cd "$work/kernel/archives" &&
    apt_in kernel apt-get download "$package" "${parts[@]}" busybox-static)
  unpack kernel
  uncompress_kernel "$(find "$work/kernel/tree" -type f -name 'vmlinuz*' -print -quit)" \
    >"$image/kernel"
}

# Prints the files of the modules named and of all that they need, in the order of loading.
module_files() {
  modprobe -C /dev/null -d "$work" -S "$version" --show-depends -a "$@" |
    awk '$1 == "insmod" && !seen[$0]++ { sub(/^insmod /, ""); sub(/ +$/, ""); print }'
}

prepare_initramfs() {
  local tree=$work/kernel/tree root=$work/initramfs file
  mkdir -p "$work/lib" "$root"/{bin,boot,dev}
  mv "$(find "$tree" -type d -path '*/lib/modules' -print -quit)" "$work/lib/modules"
  depmod -b "$work" "$version"
  # Not every kernel has all of the drivers.
  { module_files "${boot_modules[@]}" "${driver_modules[@]}" || true; } | while IFS= read -r file; do
    if [[ $file == *.xz ]]; then
      xz -d "$file"
    fi
  done
  depmod -b "$work" "$version"
  local count=10
  module_files "${boot_modules[@]}" | while IFS= read -r file; do
    cp "$file" "$root/boot/$((count++))-${file##*/}"
  done
  cp "$(find "$tree" -type f -path '*/bin/busybox' -print -quit)" "$root/bin/busybox"
  (cd "$root" && find . | bin/busybox cpio -o -H newc -R 0:0) >"$image/initramfs"
  mv "$work/lib/modules" "$image/modules"
}

# Sets $release to the version of the package $1, which belongs to the kernel in $home.
find_in_mirror() {
  if [[ $kernel == backports ]]; then
    make_backports_world kernel
  else
    make_world kernel <<<"$sources"
  fi
  release=$(apt_in kernel apt-cache show "$1" | sed -n 's/^Version: //p' | head -n 1) || true
  [[ -n $release ]] || fail "the mirror no longer has Linux $version: remove $home and run again"
}

# Makes the programs in $image, which may be for a newer Debian, run with the libraries there.
use_own_libraries() {
  local file lib=$product/usr/lib/x86_64-linux-gnu
  find "$image"/usr/{bin,libexec,lib/linux-kbuild-*} -type f -perm -u+x ! -name '*.so*' |
    while IFS= read -r file; do
      [[ $(od -An -c -N4 "$file" | tr -d ' ') == 177ELF ]] || continue
      mv "$file" "$file.elf"
      # The compiler finds its other programs by its own name.
      printf '#!/bin/bash\nexec %q --library-path %q --argv0 "$''0" %q "$@"\n' \
        "$lib/ld-linux-x86-64.so.2" "$lib" "$product${file#"$image"}.elf" >"$file"
      chmod +x "$file"
    done
}

prepare_headers() {
  say "fetching the headers of Linux $version"
  local headers=linux-headers-$version foreign=
  [[ $kernel != backports && -z ${WEFT_DEBIAN_MIRROR:-} ]] || foreign=yes
  find_in_mirror "$headers"
  if [[ -n $foreign ]]; then
    # Only the compiler that built a kernel takes all of its options.
    apt_in kernel apt-get install -y --download-only \
      -t "$qemu_release$([[ $kernel != backports ]] || echo -backports)" "$headers"
  else
    (cd "$work/kernel/archives" && apt_in kernel apt-get download "$headers" \
      "${headers%-amd64}-common" "linux-kbuild-${version%-amd64}")
  fi
  unpack kernel
  mv "$work/kernel/tree/usr" "$image"
  [[ -z $foreign ]] || use_own_libraries
  # Their own Makefile names the place where they would be installed.
  cat >"$image/Makefile" <<END
export KBUILD_EXTRA_SYMBOLS += \$(wildcard $home/source/Module.symvers)
export PATH := \$(CURDIR)/usr/bin:\$(PATH)
modules clean:
	@\$(MAKE) -C usr/src/linux-headers-$version \\
	  -f \$(CURDIR)/usr/src/linux-headers-${version%-amd64}-common/Makefile \\
	  KBUILD_OUTPUT=\$(CURDIR)/usr/src/linux-headers-$version \\
	  CONFIG_DEBUG_INFO_BTF_MODULES= ${msi_option[*]} \$@
END
}

# Unpacks the source of the series $1 in the version $2, with the rest as arguments for tar.
fetch_source() {
  (cd "$work" && apt_in kernel apt-get download "linux-source-$1${2:+=$2}")
  dpkg-deb --fsys-tarfile "$work"/linux-source-*.deb |
    tar -xO --wildcards '*/linux-source-*.tar.xz' | xz -d -T0 |
    tar -x -C "$image" --no-same-owner --strip-components=1 "${@:3}"
}

prepare_source() {
  say "[1/2] fetching the source of Linux $version"
  local series file paths=("${built[@]/%.o/.c}" "${kept[@]}")
  local options=("${built_options[@]/#/CONFIG_}") updates=$home/modules/$version/updates
  series=$(grep -oE '^[0-9]+\.[0-9]+' <<<"$version")
  paths=("${paths[@]%/}")
  find_in_mirror "linux-headers-$version"
  fetch_source "$series" "$release" "${paths[@]/#/linux-source-$series/}"

  say "[2/2] building the drivers that Debian leaves out"
  cp -a "$image" "$work/build"
  echo "obj-m := ${built[*]}" >"$work/build/Kbuild"
  make -j "$(nproc)" -C "$home/headers" M="$work/build" KBUILD_EXTRA_SYMBOLS= \
    KCFLAGS="-fdebug-prefix-map=$work/build=$product" "${options[@]/%/=m}" modules
  cp "$work/build/Module.symvers" "$image"
  mkdir -p "$work/lib" "$image/symbols" "$updates"
  find "$work/build" -name '*.ko' -exec cp -t "$image/symbols" {} +
  for file in "$image"/symbols/*.ko; do
    # A guest that is running may have the earlier one open.
    strip -g -o "$work/module" "$file"
    mv "$work/module" "$updates/${file##*/}"
  done
  ln -s "$home/modules" "$work/lib/modules"
  depmod -b "$work" "$version"
}

prepare_symbols() {
  say "fetching the symbols of Linux $version, a download of 1 GiB"
  local path patterns=('*/vmlinux*')
  for path in "${with_symbols[@]}"; do patterns+=("*/kernel/$path/*"); done
  find_in_mirror "linux-image-$version-dbg"
  cd "$work/kernel/archives"
  apt_in kernel apt-get download "linux-image-$version-dbg"
  # Not every kernel has modules in all of those folders.
  dpkg-deb --fsys-tarfile ./*.deb | tar -x -C ../tree --wildcards "${patterns[@]}" || true
  find ../tree -type f -name '*.ko' -exec mv -t "$image" {} +
  mv "$(find ../tree -type f -name 'vmlinux*' -size +1M -print -quit)" "$image/vmlinux"
}

# It is built in its place, so that a build that was interrupted goes on, and so that the symbols
# name the source files where they are.
prepare_debug_kernel() {
  local tree=$home/linux missing file
  for tool in bc bison flex gcc; do
    command -v "$tool" >/dev/null || fail "$tool is missing: install it, or run tools/setup"
  done
  if [[ ! -d $tree ]]; then
    say "[1/2] fetching the source of Debian's Linux $kernel_series"
    make_world kernel <<<"$sources"
    # A third of the source, for graphics cards.
    fetch_source "$kernel_series" '' --exclude='*/drivers/gpu/drm/amd/include'
    mkdir -p "$home"
    mv "$image" "$tree"
  fi
  say "[2/2] building it, which takes some minutes. $log shows how far it is"
  rm -f "$home/config"
  make -C "$tree" KCONFIG_ALLCONFIG="$(realpath "$debug_config")" allnoconfig
  missing=$(grep ^CONFIG "$debug_config" | grep -vxFf "$tree/.config") &&
    fail "this source does not take" "$missing"
  # KASAN would spend most of a guest's time on checking the other checkers.
  make -C "$tree" -j "$(nproc)" KASAN_SANITIZE_{lockdep,kmemleak,debugobjects}.o=n bzImage modules &
  wait $!
  make -C "$tree" INSTALL_MOD_PATH="$work" INSTALL_MOD_STRIP=1 modules_install
  rm -rf "$home"/{kernel,modules,symbols}
  mv "$work/lib/modules" "$home"
  # With KASAN, Linux 6.12 crashes at the entry of its ELF file.
  cp "$tree/arch/x86/boot/bzImage" "$home/kernel"
  ln -sfn linux "$home/headers"
  mkdir "$home/symbols"
  while IFS= read -r file; do
    ln -s "../linux/$file" "$home/symbols"
  done < <(echo vmlinux && sed 's/\.o$/.ko/' "$tree/modules.order")
  cp "$debug_config" "$home/config"
}

is_up_to_date() {
  if [[ $kernel == debug ]]; then
    cmp -s "$debug_config" "$home/config"
  elif [[ $part == source || $part == headers ]]; then
    [[ -e $product/$stamp ]]
  else
    [[ -d $product ]]
  fi
}

is_up_to_date && exit 0
[[ $part != source ]] || "$0" "$target" "$kernel" headers
mkdir -p "${target%/*}"
exec 3>&2 4>"$stem.lock"
flock -n 4 || { say "waiting for another run to prepare the guests' files" && flock 4; }
is_up_to_date && exit 0

exec >"$log" 2>&1 </dev/null
trap finish EXIT
trap 'exit 130' INT TERM HUP
rm -rf "$work"
mkdir -p "$image"
say "preparing the guests' files, once, in $product"

for tool in apt-get depmod make xz zstd; do
  command -v "$tool" >/dev/null || fail "$tool is missing: install it, or run tools/setup"
done
if [[ -n ${WEFT_DEBIAN_MIRROR:-} ]]; then
  sources="$WEFT_DEBIAN_MIRROR $qemu_release"
else
  sources=$(own_sources)
fi
mirror=$(awk '$2 !~ /-security$/ { print $1; exit }' <<<"$sources")
[[ -n $mirror ]] || fail "apt's sources name no Debian mirror: set WEFT_DEBIAN_MIRROR"

[[ -z $part ]] || version=$(ls "$home/modules")
case ${part:-$kernel} in
  stable)
    prepare_qemu
    say "[2/3] fetching Debian's Linux $kernel_series"
    make_world kernel <<<"$sources"
    prepare_kernel "${kernel_series/./\\.}\.[0-9]+\+deb[0-9]+"
    say "[3/3] building the initramfs"
    prepare_initramfs
    ;;
  backports)
    say "[1/2] fetching Linux from Debian $qemu_release's backports"
    make_backports_world kernel
    prepare_kernel '[0-9.]+\+deb[0-9]+'
    say "[2/2] building its initramfs"
    prepare_initramfs
    ;;
  debug)
    prepare_debug_kernel
    exit
    ;;
  headers) prepare_headers ;;
  source) prepare_source ;;
  symbols) prepare_symbols ;;
  *) fail "there is no ${part:-$kernel} to prepare" ;;
esac
: >"$image/$stamp"
[[ ! -e $product ]] || mv "$product" "$work/earlier"
mv "$image" "$product"
