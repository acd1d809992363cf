/* Runs the command line in a child process. Arguments are split at spaces. */
#ifndef TESTS_RUN_CLI_H
#define TESTS_RUN_CLI_H

#include "cli/cli.h"
#include "tests/formats/fixture.h"

/* Four points whose distances from the origin are 1, 2, 5 and 13. */
#define POINTS "id,x,y\n10,1,0\n20,0,2\n30,3,4\n18446744073709551615,5,12\n"

static inline pid_t start_cli(const char *arguments, int input)
{
    char line[4096];
    (void)snprintf(line, sizeof line, "hopvec %s", arguments);
    return start_program(cli_main, line, input);
}

static inline outcome run_cli(const char *arguments)
{
    return finish_program(start_cli(arguments, -1));
}

/* Returns the standard output of a command that must succeed. */
static inline const char *output_of(const char *arguments)
{
    outcome result = run_cli(arguments);
    if (result.status != 0)
        fail_msg("hopvec %s: status %d: %s", arguments, result.status, result.err);
    return result.out;
}

static inline void build_points(void)
{
    write_text("points.csv", POINTS);
    output_of("build points.csv index");
}

#endif
