// SPDX-License-Identifier: Apache-2.0
#include "container/pools.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/pool_variables.h"
#include "base/settings.h"

static bool is_set(const char *name, const void *spec)
{
	return hs_spec_variable((json_object *)spec, name);
}

/* The settings that the container's programs will have, so its own variables count. */
static bool are_wanted(json_object *spec)
{
	for (enum hs_key key = 0; key < HS_KEYS; key++) {
		const char *name = hs_setting_table[key].variable;

		if (name)
			setenv(name, hs_spec_variable(spec, name) ?: "", true);
	}
	hs_settings_load(HS_QUIETLY);
	return hs_settings.values[HS_POOLS_SLEEP] &&
	       hs_settings.values[HS_THREADS] != HS_THREADS_OFF;
}

void hs_container_add_pool_variables(json_object *spec)
{
	json_object *environment = hs_json_at(spec, "/process/env");
	char line[256];

	if (!json_object_is_type(environment, json_type_array) || !are_wanted(spec))
		return;
	for (const struct hs_variable *variable = hs_variables; variable->name; variable++) {
		snprintf(line, sizeof(line), "%s=%s", variable->name, variable->value);
		if (!hs_variable_is_taken(variable, is_set, spec))
			json_object_array_add(environment, json_object_new_string(line));
	}
}
