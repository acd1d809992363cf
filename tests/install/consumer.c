/* A user's program, valid as C and as C++. It exits with 0 if a search gives the right answer. */
#include <hopvec.h>

#include <stdio.h>
#include <string.h>

int main(void)
{
    static const float vectors[3][2] = {{0, 0}, {3, 4}, {10, 0}};
    static const uint64_t ids[3] = {7, 8, 9};
    static const float query[2] = {3, 5};

    hopvec_options options = HOPVEC_OPTIONS_INIT;
    options.dim = 2;
    hopvec_job job = HOPVEC_JOB_INIT;
    job.threads = 2;
    hopvec_search_options search = HOPVEC_SEARCH_OPTIONS_INIT;
    hopvec_index *index = NULL;
    uint64_t nearest = 0;
    float distance = 0;
    size_t found = 0;
    if (hopvec_create(NULL, &options, &index) != HOPVEC_OK ||
        hopvec_add_batch(index, ids, &vectors[0][0], 3, 2, &job, NULL) != HOPVEC_OK ||
        hopvec_search(index, query, 2, 1, &search, &nearest, &distance, &found) != HOPVEC_OK)
        fprintf(stderr, "%s\n", hopvec_last_error());
    hopvec_close(index);
    bool right = found == 1 && nearest == 8 && distance > 0.999F && distance < 1.001F;
    return right && strcmp(hopvec_version(), HOPVEC_VERSION) == 0 ? 0 : 1;
}
