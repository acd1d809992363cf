/* What every SQL function goes through: its arguments, its result, and its errors.
 * A function that returns false has set the call's error, which becomes an SQL error. */
#ifndef HOPVEC_MARIADB_CALL_H
#define HOPVEC_MARIADB_CALL_H

#include "registry.h"
#include "udf.h"

/* Memory that counts against the administrator's limit. */
typedef struct buffer {
    void *data;
    size_t capacity;
} buffer;

#define MAX_K 1000000
#define MAX_RESULT_BYTES ((1ul << 30) - 1) /* The server cuts a result to its declared length. */

typedef struct call call;

#define ARGUMENT(nth) (1u << (nth))

typedef struct function {
    const char *name;
    const char *parameters;
    unsigned least_arguments;
    unsigned most_arguments;
    bool opens_index; /* The first argument names an index, which is held while `run` runs. */
    bool (*run)(call *self);
    audience audience;
    /* The ARGUMENT() of each that only call_number() reads. A floating-point one then arrives
     * unrounded, whereas as a string the FLOAT 1234567 is 1234570. */
    unsigned numbers;
    /* The same, for those below 2^63 that come with every row. An integer then stays one. */
    unsigned integers;
} function;

/* One use of a function in a statement. It is run once for each row. */
struct call {
    const function *function;
    const udf_state *state;
    const udf_arguments *arguments;
    entry *held;
    hopvec_index *index;
    sql_error error;
    bool failed;

    long long integer; /* The result, */
    buffer text;       /* or this. */
    size_t length;

    buffer vectors;
    buffer ids;
    buffer distances;
    buffer allowed;

    /* For hopvec_search(): the last call's arguments, and the length of its result in `text`.
     * `own` is the set of its allowed ids. */
    buffer remembered;
    size_t remembered_length;

    /* For hopvec_load(): the index, and the rows waiting in `vectors` and `ids`. */
    index_name name;
    size_t dim;
    size_t waiting;
    uint32_t threads;
    bool uncommitted;
    buffer levels; /* The count of each level of a ROLLUP. */
    size_t level_count;

    /* Any other state of a function's. If `end` is set, it runs once when this use ends, after a
     * failure too, and before the buffers are released. */
    void *own;
    void (*end)(call *self);
};

/* ---- Arguments, counted from 0. NULL is always an error. ---- */

bool call_has(const call *self, unsigned nth);
bool call_text(call *self, unsigned nth, const char *name, span *text);
bool call_number(call *self, unsigned nth, const char *name, uint64_t most, uint64_t *number);
bool call_name(call *self, unsigned nth, index_name *name);
bool call_settings(call *self, unsigned nth, hopvec_options *options);
bool call_vector(call *self, unsigned nth, float *vector, size_t dim);

/* The bytes of any argument, to compare with another call's. A NULL has none. */
span call_bytes(const call *self, unsigned nth);

/* Reads a whole number as call_number() would, such as 2, 2.0 or 2e3. Sets no error. */
bool call_parse_number(span text, uint64_t *number);

/* ---- Results ---- */

/* Keeps the contents. */
bool call_reserve(call *self, buffer *memory, size_t size);

#ifdef __GNUC__
__attribute__((format(printf, 2, 3)))
#endif
bool call_print(call *self, const char *format, ...); /* Appends at most 100 bytes. */

bool call_append(call *self, const void *bytes, size_t size);

bool call_ok(call *self, hopvec_status status);

/* ---- The index ---- */

bool call_acquire(call *self, const index_name *name);
void call_release(call *self);

/* As many as wanted, up to the number of processors. */
uint32_t call_threads(uint32_t wanted);

/* A job that ends when the query is killed or the index is dropped. */
hopvec_job call_job(call *self);

/* ---- The server's entry points ---- */

char call_begin(const function *which, bool text, udf_state *state, udf_arguments *arguments,
                char *message);
void call_end(udf_state *state);

/* How many calls have begun and not ended, in all connections. */
size_t call_count(void);

/* Runs `step`, unless an earlier one failed or the account is refused, and raises any error. */
call *call_run(udf_state *state, const udf_arguments *arguments, bool (*step)(call *self),
               char *failed);

/* Who may call the functions that a file defines. For others, define this before including this
 * header, or undefine and define it between two functions. */
#ifndef FUNCTION_AUDIENCE
#define FUNCTION_AUDIENCE FOR_ACCOUNTS
#endif

/* The server finds a function by its symbol but calls it in any case of letters. So the symbol
 * HOPVEC_add gives SQL the name that hopvec_add() already has in C. */
#define DEFINE_FUNCTION(sql_name, text, usage, least, most, ...)                                   \
    static const function sql_name##_function = {.name = "hopvec_" #sql_name,                      \
                                                 .parameters = (usage),                            \
                                                 .least_arguments = (least),                       \
                                                 .most_arguments = (most),                         \
                                                 .run = run_##sql_name,                            \
                                                 .audience = FUNCTION_AUDIENCE,                    \
                                                 .opens_index = __VA_ARGS__};                      \
    HOPVEC_API char HOPVEC_##sql_name##_init(udf_state *, udf_arguments *, char *);                \
    HOPVEC_API void HOPVEC_##sql_name##_deinit(udf_state *);                                       \
    char HOPVEC_##sql_name##_init(udf_state *state, udf_arguments *arguments, char *message)       \
    {                                                                                              \
        return call_begin(&sql_name##_function, text, state, arguments, message);                  \
    }                                                                                              \
    void HOPVEC_##sql_name##_deinit(udf_state *state)                                              \
    {                                                                                              \
        call_end(state);                                                                           \
    }

/* Exports run_NAME() as the SQL function hopvec_NAME(), which returns an integer. After the name
 * come the parameters, the least and most arguments, opens_index, and `.numbers = ...` if any. */
#define INTEGER_FUNCTION(name, ...)                                                                \
    DEFINE_FUNCTION(name, false, __VA_ARGS__)                                                      \
    HOPVEC_API long long HOPVEC_##name(udf_state *, udf_arguments *, char *, char *);              \
    long long HOPVEC_##name(udf_state *state, udf_arguments *arguments, char *null, char *failed)  \
    {                                                                                              \
        (void)null;                                                                                \
        return call_run(state, arguments, run_##name, failed)->integer;                            \
    }

/* The same, for one that returns a string. */
#define TEXT_FUNCTION(name, ...)                                                                   \
    DEFINE_FUNCTION(name, true, __VA_ARGS__)                                                       \
    HOPVEC_API char *HOPVEC_##name(udf_state *, udf_arguments *, char *, unsigned long *, char *,  \
                                   char *);                                                        \
    char *HOPVEC_##name(udf_state *state, udf_arguments *arguments, char *empty,                   \
                        unsigned long *length, char *null, char *failed)                           \
    {                                                                                              \
        (void)null;                                                                                \
        const call *self = call_run(state, arguments, run_##name, failed);                         \
        *length = self->length;                                                                    \
        return self->length ? self->text.data : empty;                                             \
    }

#endif
