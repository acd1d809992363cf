/* The commands that change an index. */
#ifndef CLI_CHANGE_H
#define CLI_CHANGE_H

#include "cli/command.h"

bool command_add(command *self);
bool command_remove(command *self);

#endif
