/* Scratch folders, whole files, and programs run in a forked child. */
#include "tests/formats/fixture.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "formats/file_reader.h"

#define MAX_ARGUMENTS 64
/* Hidden, so that count_files() passes them over. */
#define OUT_PATH ".stdout"
#define ERR_PATH ".stderr"

static char folder[DATA_PATH_MAX];
static outcome latest;

int enter_folder(void **state)
{
    (void)state;
    const char *parent = getenv("TMPDIR");
    (void)snprintf(folder, sizeof folder, "%s/hopvec-test-XXXXXX", parent ? parent : "/tmp");
    return mkdtemp(folder) && chdir(folder) == 0 ? setenv("HOPVEC_DATA_DIR", folder, 1) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static void forget_outcome(void)
{
    free(latest.out);
    free(latest.err);
    latest = (outcome){0};
}

int leave_folder(void **state)
{
    (void)state;
    forget_outcome();
    return chdir("/") == 0 ? nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) : -1;
}

size_t count_files(void)
{
    DIR *entries = opendir(".");
    size_t count = 0;
    assert_non_null(entries);
    for (const struct dirent *entry; entries && (entry = readdir(entries));)
        count += entry->d_name[0] != '.';
    if (entries)
        closedir(entries);
    return count;
}

bool must_be_quick(void)
{
    return getenv("HOPVEC_TEST_QUICK") != NULL;
}

void write_bytes(const char *path, const void *bytes, size_t size)
{
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

void write_text(const char *path, const char *text)
{
    write_bytes(path, text, strlen(text));
}

char *read_bytes(const char *path, size_t *size)
{
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    assert_int_equal(fseek(file, 0, SEEK_END), 0);
    size_t length = (size_t)ftell(file);
    rewind(file);
    char *contents = calloc(length + 1, 1);
    assert_non_null(contents);
    assert_int_equal(fread(contents, 1, length, file), length);
    assert_int_equal(fclose(file), 0);
    if (size)
        *size = length;
    return contents;
}

const char *describe_file(const char *path, const reader_options *options)
{
    static char description[1 << 16];
    static float values[READER_MAX_DIM];
    FILE *text = fmemopen(description, sizeof description - 1, "w");
    data_error error;
    vector_reader *reader = reader_open(path, options, &error);
    vector_row row = {.values = values};
    read_result result = READ_ERROR;
    description[0] = '\0';
    while (reader && (result = reader_next(reader, &row, &error)) == READ_ROW) {
        (void)fputs(reader->rows_read > 1 ? "|" : "", text);
        if (reader->has_ids)
            (void)fprintf(text, "%" PRIu64 ":", row.id);
        for (size_t i = 0; i < reader->dim; i++)
            (void)fprintf(text, "%s%g", i ? "," : "", (double)values[i]);
    }
    (void)fclose(text);
    if (result == READ_ERROR)
        (void)snprintf(description, sizeof description, "error: %s", error.message);
    reader_close(reader);
    return description;
}

void check_texts(const char *path, const text_case *cases, size_t count)
{
    size_t failures = 0;
    for (const text_case *at = cases; at < cases + count; at++) {
        write_text(path, at->text);
        const char *got = describe_file(path, &at->options);
        bool ok = at->expected[0] == '!'
                      ? strncmp(got, "error: ", 7) == 0 && strstr(got, at->expected + 1)
                      : strcmp(got, at->expected) == 0;
        if (!ok)
            print_error("%s\n  expected %s\n  but got  %s\n", at->text, at->expected, got);
        failures += !ok;
    }
    assert_int_equal(failures, 0);
}

void check_contains(const char *text, const char *part, const char *file, int line)
{
    if (strstr(text, part))
        return;
    print_error("\"%s\" is not in \"%.900s\"\n", part, text);
    _fail(file, line);
}

static void redirect(const char *path, int flags, int descriptor)
{
    int opened = open(path, flags, 0600);
    if (opened < 0 || dup2(opened, descriptor) < 0)
        _exit(EXIT_FAILURE);
    close(opened);
}

pid_t start_program(program_main *main, const char *line, int input)
{
    (void)fflush(NULL);
    pid_t child = fork();
    assert_true(child >= 0);
    if (child > 0)
        return child;
    /* cmocka's handlers would carry on with the tests in the child. */
    static const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGINT};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        (void)signal(signals[i], SIG_DFL);
    redirect("/dev/null", O_RDONLY, STDIN_FILENO);
    if (input >= 0)
        dup2(input, STDIN_FILENO);
    redirect(OUT_PATH, O_WRONLY | O_CREAT | O_TRUNC, STDOUT_FILENO);
    redirect(ERR_PATH, O_WRONLY | O_CREAT | O_TRUNC, STDERR_FILENO);
    static char words[8192];
    char *arguments[MAX_ARGUMENTS + 1] = {0};
    int count = 0;
    (void)snprintf(words, sizeof words, "%s", line);
    for (char *word = strtok(words, " "); word && count < MAX_ARGUMENTS; word = strtok(NULL, " "))
        arguments[count++] = word;
    exit(main(count, arguments));
}

outcome finish_program(pid_t child)
{
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    forget_outcome();
    latest.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    latest.out = read_bytes(OUT_PATH, NULL);
    latest.err = read_bytes(ERR_PATH, NULL);
    return latest;
}

double json_number(const char *json, const char *key)
{
    char quoted[128];
    (void)snprintf(quoted, sizeof quoted, "\"%s\":", key);
    assert_contains(json, quoted);
    const char *value = strstr(json, quoted) + strlen(quoted);
    if (*value == 't' || *value == 'f')
        return *value == 't';
    char *end;
    double number = strtod(value, &end);
    if (end == value)
        fail_msg("%s is not a number in %.900s", key, json);
    return number;
}

/* Returns the end of the value at `at`, or NULL. */
static const char *skip_json(const char *at)
{
    if (*at == '"') {
        for (at++; (unsigned char)*at >= ' ' && *at != '"'; at++)
            at += *at == '\\';
        return *at == '"' ? at + 1 : NULL;
    }
    if (*at == '{' || *at == '[') {
        char close = *at == '{' ? '}' : ']';
        if (at[1] == close)
            return at + 2;
        do {
            at++;
            if (close == '}' && (*at != '"' || !(at = skip_json(at)) || *at++ != ':'))
                return NULL;
            at = skip_json(at);
        } while (at && *at == ',');
        return at && *at == close ? at + 1 : NULL;
    }
    if (strncmp(at, "true", 4) == 0 || strncmp(at, "null", 4) == 0 || strncmp(at, "false", 5) == 0)
        return at + 4 + (*at == 'f');
    size_t length = strspn(at, "-+.e0123456789");
    return length ? at + length : NULL;
}

void assert_json(const char *json)
{
    const char *end = skip_json(json);
    if (!end || strcmp(end, "\n") != 0)
        fail_msg("not one line of JSON: %.900s", json);
}
