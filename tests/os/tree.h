/* A temporary folder of made-up system files. */
#ifndef HOPVEC_TESTS_OS_TREE_H
#define HOPVEC_TESTS_OS_TREE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* The test runs inside the folder, so its paths are relative. */
int enter_tree(void **state);
int leave_tree(void **state);
#define tree_test(test) cmocka_unit_test_setup_teardown(test, enter_tree, leave_tree)

/* Creates the file and the folders above it. */
void plant(const char *path, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
