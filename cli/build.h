/* The command that makes a new index. */
#ifndef CLI_BUILD_H
#define CLI_BUILD_H

#include "cli/command.h"

bool command_build(command *self);

#endif
