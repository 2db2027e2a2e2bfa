# Shared by `campaign` and `coverage`, which run in this folder.
# shellcheck shell=bash

mapfile -t targets < <(basename -s .rs targets/*.rs)

# build RUSTC_FLAG...: builds every target, with the flags for our own crates alone.
# Instrumenting the dependencies too would slow both the build and each execution.
build() {
    local flags
    flags=$(printf '"%s",' "$@")
    # The same versions as the product.
    [ Cargo.lock -nt ../Cargo.lock ] || cp ../Cargo.lock .
    RUSTC_BOOTSTRAP=1 RUSTC_WRAPPER=$PWD/rustc-wrapper \
        cargo build --bins --target-dir target -Zprofile-rustflags \
        --config "profile.dev.package.selfprof-core.rustflags=[$flags]" \
        --config "profile.dev.package.selfprof-fuzz.rustflags=[$flags]"
    target/debug/seeds corpus
}
