// SPDX-License-Identifier: Apache-2.0
#include "cuda/context.h"

CUcontext hs_current_context(void)
{
	CUcontext context;

	return hs_driver.cuCtxGetCurrent(&context) ? NULL : context;
}

CUcontext hs_stream_context(CUstream stream)
{
	CUcontext context;

	return hs_driver.cuStreamGetCtx(stream, &context) ? NULL : context;
}

CUcontext hs_pointer_context(CUdeviceptr pointer)
{
	CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_CONTEXT;
	CUcontext context = NULL;
	void *value = &context;

	hs_driver.cuPointerGetAttributes(1, &attribute, &value, pointer);
	return context;
}

CUcontext hs_green_context(CUgreenCtx green)
{
	CUcontext context;

	return hs_driver.cuCtxFromGreenCtx(&context, green) ? NULL : context;
}

/* The driver lets a destroyed context be pushed, and that corrupts its heap. */
static bool push(CUcontext context)
{
	unsigned long long id;

	return context && !(hs_driver.cuCtxGetId && hs_driver.cuCtxGetId(context, &id)) &&
	       !hs_driver.cuCtxPushCurrent_v2(context);
}

bool hs_enter_context_of(CUstream stream)
{
	const CUcontext context = hs_stream_context(stream);

	return context != hs_current_context() && push(context);
}

void hs_leave_context(bool was_changed)
{
	if (was_changed)
		hs_driver.cuCtxPopCurrent_v2(&(CUcontext){NULL});
}

CUevent hs_event_create_in(CUcontext context, unsigned int flags)
{
	const bool is_current = context == hs_current_context();
	CUevent event;

	if (!is_current && !push(context))
		return NULL;

	const CUresult result = hs_driver.cuEventCreate(&event, flags);

	hs_leave_context(!is_current);
	return result == CUDA_SUCCESS ? event : NULL;
}
