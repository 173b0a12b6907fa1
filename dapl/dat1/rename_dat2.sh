#!/bin/bash
# Prints <dat2_renamed.h>: the DAT 2.0 headers with DAT_ spelt DAT2_ and dat_ spelt dat2_, so that
# one file can use both versions of the interface.
set -euo pipefail
# In another workspace, Bazel does not start this at the root of our repository.
cd "$(dirname "$0")/../.."

echo '#pragma once'
sed -E -e '/^#include <dat2\//d; /^#pragma once/d' \
    -e 's/\b(_?U?DAT|dat)_/\12_/g' -e 's/\b[a-z]+_async_error_reason\b/dat2_&/' \
    include/dat2/{dat_platform_specific,udat_config,dat_error,dat,udat}.h \
    include/dat2/{dat_redirection,dat_registry,dat_ib_extensions}.h dapl/registry/dat1_entry.h
