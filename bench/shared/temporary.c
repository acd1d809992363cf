/* An index file can take gigabytes, so even an interrupted run must not leave one behind. */
#include "bench/shared/temporary.h"

#include <signal.h>
#include <unistd.h>

#include "datasets/dataset.h"

#define MAX_PATHS 8

static char paths[MAX_PATHS][DATA_PATH_MAX];
static volatile sig_atomic_t path_count;

void temporary_remove_all(void)
{
    for (; path_count > 0; path_count--)
        unlink(paths[path_count - 1]);
}

static void remove_and_end(int number)
{
    temporary_remove_all();
    (void)raise(number); /* SA_RESETHAND has put the default action back. */
}

static void install_handlers(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction action;
        if (sigaction(numbers[i], NULL, &action) != 0 || action.sa_handler == SIG_IGN)
            continue;
        action = (struct sigaction){.sa_flags = SA_RESETHAND};
        action.sa_handler = remove_and_end;
        sigemptyset(&action.sa_mask);
        sigaction(numbers[i], &action, NULL);
    }
}

const char *temporary_path(const char *folder, const char *extension, data_error *error)
{
    if (path_count == MAX_PATHS) {
        data_error_set(error, "a run is limited to %d temporary files", MAX_PATHS);
        return NULL;
    }
    char *path = paths[path_count];
    if (!data_make_folder(folder, error) || !data_path(path, error, "%s/bench-%ld-%d.%s", folder,
                                                       (long)getpid(), (int)path_count, extension))
        return NULL;
    install_handlers();
    path_count++;
    return path;
}
