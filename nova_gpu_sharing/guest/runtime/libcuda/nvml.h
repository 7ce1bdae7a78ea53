// SPDX-License-Identifier: Apache-2.0
/* Shows a capped job its cap through NVML, as cuMemGetInfo does. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* Does nothing to a library that has the hooks. Returns false if they cannot be installed. */
bool hs_nvml_attach(const struct dl_phdr_info *library);
