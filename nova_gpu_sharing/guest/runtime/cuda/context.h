// SPDX-License-Identifier: Apache-2.0
/* Which context a handle belongs to. Each of these gives NULL if the driver will not say. */
#pragma once

#include "cuda/driver.h"

CUcontext hs_current_context(void);
CUcontext hs_stream_context(CUstream stream);
CUcontext hs_pointer_context(CUdeviceptr pointer);
CUcontext hs_green_context(CUgreenCtx green);

/* Makes a stream's context the current one. Returns whether that changed it. */
bool hs_enter_context_of(CUstream stream);
void hs_leave_context(bool was_changed);

/* An event can be recorded only in the context that it was made in. */
CUevent hs_event_create_in(CUcontext context, unsigned int flags);
