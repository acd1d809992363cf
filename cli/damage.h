/* The commands that look for damage. */
#ifndef CLI_DAMAGE_H
#define CLI_DAMAGE_H

#include "cli/command.h"

bool command_check(command *self);
bool command_salvage(command *self);

#endif
