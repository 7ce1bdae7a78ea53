// SPDX-License-Identifier: Apache-2.0
#pragma once

enum hs_policy {
	HS_ADAPTIVE,
	HS_POLL_THEN_BLOCK,
	HS_BLOCK,
	HS_SPIN,
};
