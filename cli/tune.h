/* The command that measures recall. */
#ifndef CLI_TUNE_H
#define CLI_TUNE_H

#include "cli/command.h"

bool command_tune(command *self);

#endif
