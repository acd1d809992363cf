/* What the tests of the readers, the command line and the driver share. */
#ifndef TESTS_FORMATS_FIXTURE_H
#define TESTS_FORMATS_FIXTURE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include <cmocka.h>

#include "formats/stream/reader.h"

/* A test that runs in a new, empty folder, which is also its data folder. */
#define in_scratch_folder(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)
int enter_folder(void **state);
int leave_folder(void **state);
size_t count_files(void);

/* Whether HOPVEC_TEST_QUICK asks for less work, as under an emulator. */
bool must_be_quick(void);

void write_bytes(const char *path, const void *bytes, size_t size);
void write_text(const char *path, const char *text);

/* The caller frees the contents, which are terminated. `size` may be NULL. */
char *read_bytes(const char *path, size_t *size);

/* All of a file as "7:1,2|8:3,4", with ids only if it has them; or "error: " and the message.
 * Valid until the next call. */
const char *describe_file(const char *path, const reader_options *options);

typedef struct text_case {
    const char *text;
    const char *expected; /* All the rows; or, after "!", part of the message. */
    reader_options options;
} text_case;

/* Writes each text to `path`, and compares its description. */
void check_texts(const char *path, const text_case *cases, size_t count);

void check_contains(const char *text, const char *part, const char *file, int line);
#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)

typedef int program_main(int argc, char **argv);

typedef struct outcome {
    int status; /* 128 + the number for a signal. */
    char *out, *err;
} outcome;

/* Starts `main` in a child process, with `line` split at spaces as its arguments, argv[0] first.
 * Its standard input is `input`, or empty for -1. */
pid_t start_program(program_main *main, const char *line, int input);

/* Valid until the next call. */
outcome finish_program(pid_t child);

/* The number after the first "key": in JSON. true is 1. Fails the test if there is none. */
double json_number(const char *json, const char *key);

/* Fails the test unless brackets, commas, colons and values are in order. */
void assert_json(const char *json);

#endif
