#!/bin/bash
# Fills DIRECTORY with what a guest needs of a user's own kernel: kernel, modules/ and boot/, which
# has the modules that mount its files. It adds headers/ and symbols/ if it finds them. KERNEL is an
# image or a build tree.
set -euo pipefail
PATH=/usr/sbin:/usr/bin:/sbin:/bin
export LC_ALL=C

readonly target=${1:?usage: own_kernel.sh DIRECTORY KERNEL} kernel=${2:?}
readonly boot_modules=(virtio_pci virtio_console 9p 9pnet_virtio overlay)

fail() {
  printf 'weft: %s\n' "$*" >&2
  exit 1
}

# A bzImage points to its version, by Linux's x86 boot protocol. An ELF file has its banner.
version_of() {
  if [[ $(od -An -c -j $((0x202)) -N4 "$1" 2>/dev/null | tr -d ' ') == HdrS ]]; then
    dd if="$1" bs=1 skip=$(($(od -An -tu2 -j $((0x20e)) -N2 "$1") + 0x200)) count=128 status=none |
      tr '\0 ' '\n' | sed -n 1p
  else
    grep -aoE -m1 'Linux version [0-9][!-~]+' "$1" | sed -n '1s/.* //p' || true
  fi
}

# Links, which a guest can follow since it sees this machine's files. depmod is slow, so it runs only
# when a module has changed.
link_built_modules() {
  local place=$target/built/lib/modules/$version file stale=
  [[ $kernel/modules.order -ot $place/modules.dep ]] || { stale=yes && rm -rf "$target/built"; }
  while IFS= read -r file; do
    file=${file%.*}.ko
    if [[ ! -L $place/kernel/$file ]]; then
      mkdir -p "$place/kernel/${file%/*}"
      ln -s "$kernel/$file" "$place/kernel/$file"
    fi
    [[ $kernel/$file -ot $place/modules.dep ]] || stale=yes
  done <"$kernel/modules.order"
  mkdir -p "$place"
  if [[ -n $stale ]]; then
    sed 's|^|kernel/|; s|\.o$|.ko|' "$kernel/modules.order" >"$place/modules.order"
    cp "$kernel"/modules.builtin* "$place"
    depmod -b "$target/built" "$version"
  fi
  modules=$target/built/lib/modules
}

# Where a package or `make modules_install` puts them, as seen from the image.
find_installed_modules() {
  local root
  for root in "${kernel%/*}"/{.,..}/{.,usr} ''; do
    if [[ -d $root/lib/modules/$version ]]; then
      [[ -e $root/lib/modules/$version/modules.dep ]] ||
        fail "the modules of $kernel have no index: run depmod -b $(realpath "$root/") $version"
      modules=$root/lib/modules
      installed=$root
      return
    fi
  done
}

# A link to the first of the other arguments that is there, or else none.
link_first() {
  local link=$1 path
  shift
  for path; do
    [[ -e $path ]] || continue
    ln -sfn "$path" "$link"
    return
  done
  rm -f "$link"
}

link_headers_and_symbols() {
  local symbols=$target/symbols debug=$installed/lib/debug
  mkdir -p "$symbols"
  find "$symbols" -xtype l -delete
  if [[ -d $kernel ]]; then
    link_first "$target/headers" "$kernel"
    link_first "$symbols/vmlinux" "$kernel/vmlinux"
    [[ ! -s $kernel/modules.order ]] ||
      while IFS= read -r file; do
        printf '%s\0' "$kernel/${file%.*}.ko"
      done <"$kernel/modules.order" | xargs -0 ln -sft "$symbols"
    return
  fi
  link_first "$target/headers" "$modules/$version/build" "/lib/modules/$version/build"
  # Where distributions put their packages of symbols, and where a build leaves its own.
  local places=({"$debug",/usr/lib/debug}/lib/modules/"$version"/vmlinux "$target/headers/vmlinux")
  [[ $(od -An -c -N4 "$kernel" | tr -d ' ') != 177ELF ]] || places+=("$kernel")
  link_first "$symbols/vmlinux" "${places[@]}"
  find {"$debug",/usr/lib/debug}/lib/modules/"$version" -name '*.ko' \
    -exec ln -sft "$symbols" {} + 2>/dev/null || true
}

copy_boot_modules() {
  local module file count=10 needed=
  ln -sfn . "$target/lib"  # modprobe looks in lib/modules.
  for module in "${boot_modules[@]}"; do
    needed+=$(modprobe -C /dev/null -d "$target" -S "$version" -q --show-depends "$module")$'\n' ||
      fail "$kernel lacks $module, without which a guest cannot see its files"
  done
  while IFS= read -r file; do
    case $file in
      *.xz) xz -dc "$file" ;;
      *.zst) zstd -qdc "$file" ;;
      *.gz) gzip -dc "$file" ;;
      *) cat "$file" ;;
    esac >"$target/boot/$((count++)).ko"
  done < <(awk '$1 == "insmod" && !seen[$0]++ { sub(/^insmod /, ""); sub(/ +$/, ""); print }' <<<"$needed")
}

image=$kernel
if [[ -d $kernel ]]; then
  image=$kernel/arch/x86/boot/bzImage
  [[ -f $image ]] || fail "$kernel has no arch/x86/boot/bzImage: build it first"
fi
version=$(version_of "$image")
[[ $version =~ ^[0-9][^/]*$ ]] || fail "$image is not a Linux kernel for x86"

mkdir -p "$target"/{boot,none}
exec 3>"$target/lock"
flock 3
modules=$target/none installed=
if [[ ! -d $kernel ]]; then
  find_installed_modules
elif [[ -s $kernel/modules.order ]]; then
  link_built_modules
fi
ln -sfn "$image" "$target/kernel"
ln -sfn "$modules" "$target/modules"
link_headers_and_symbols
rm -f "$target"/boot/*
[[ $modules == "$target/none" ]] || copy_boot_modules
