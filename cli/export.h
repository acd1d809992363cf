/* The export command. */
#ifndef CLI_EXPORT_H
#define CLI_EXPORT_H

#include "cli/command.h"

bool command_export(command *self);

#endif
