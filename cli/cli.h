/* The hopvec command line as a function. It returns the exit status, and installs signal
 * handlers, so it is for one call a process. */
#ifndef CLI_CLI_H
#define CLI_CLI_H

int cli_main(int argc, char **argv);

#endif
