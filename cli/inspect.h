/* The commands that take an index as a whole. */
#ifndef CLI_INSPECT_H
#define CLI_INSPECT_H

#include "cli/command.h"

bool command_info(command *self);
bool command_compact(command *self);
bool command_save(command *self);

#endif
