/* The search command. */
#ifndef CLI_SEARCH_H
#define CLI_SEARCH_H

#include "cli/command.h"

bool command_search(command *self);

#endif
