// SPDX-License-Identifier: Apache-2.0
/* The real driver, and the state that is fixed when the library loads. */
#pragma once

#include <stdbool.h>

#include "hooks/cuda_api.h"
#include "policy/policy.h"

/* A call that this driver is too old to have is NULL. */
struct hs_driver {
#define HOOK_FORM(name, per_thread, version, parameters, ...) CUresult(*name) parameters;
#define USE(name, version, parameters) CUresult(*name) parameters;
#include "hooks/calls.def"
};

extern struct hs_driver hs_driver;
extern enum hs_policy hs_policy;
extern bool hs_loaded;
/* If not, programs get the driver's own entry points wherever that is possible. */
extern bool hs_active;
