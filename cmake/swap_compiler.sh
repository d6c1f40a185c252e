#!/bin/sh
# swap_compiler.sh CLANG MODE COMPILER ARGUMENT...: runs clang in place of the compiler.
clang=$1
mode=$2
shift 3
exec "$clang" "--driver-mode=$mode" "$@"
