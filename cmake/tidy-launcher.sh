#!/usr/bin/env bash
# A compiler launcher that runs clang-tidy in place of the compiler, so that Ninja lints again only
# the sources that have changed. The preprocessor then writes the output and its dependency file.
# Usage: tidy-launcher.sh CLANG_TIDY CONFIG_HASH COMPILER ARGUMENT... SOURCE
# CONFIG_HASH is not read. It changes the command, and so reruns it, when .clang-tidy changes.
set -euo pipefail
clang_tidy=$1
shift 2
"$clang_tidy" -p . --quiet "${@: -1}" 2> >(grep -v 'warnings\? generated' >&2)
"$@" -E -dM
