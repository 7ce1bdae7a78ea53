// SPDX-License-Identifier: Apache-2.0
#include <stddef.h>

#include "cli/commands.h"
#include "cli/program.h"

int hs_run(char **arguments)
{
	char **command = hs_program_options(arguments, NULL);

	return command && hs_program_interpose() ? hs_program_exec(command) : HS_EXIT_FAILED;
}
