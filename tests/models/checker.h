/* Between the scenarios, which are C, and the model checker. scripts/check-models builds them. */
#ifndef HOPVEC_TESTS_MODELS_CHECKER_H
#define HOPVEC_TESTS_MODELS_CHECKER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MODEL_THREADS 3

typedef struct model_scenario {
    const char *name;
    void (*set_up)(void);
    void (*threads[MODEL_THREADS])(void); /* The last may be NULL. */
    void (*check)(void);
} model_scenario;

extern const model_scenario model_scenarios[];
extern const size_t model_scenario_count;

/* Plain accesses to the data that a lock protects. A run fails if two race. */
void model_read(void);
void model_write(void);

void model_require(bool condition);
unsigned model_thread(void);

/* ---- What shim/ turns the library's atomics and locks into. Each begins as zero. ---- */

typedef enum model_order {
    MODEL_RELAXED,
    MODEL_ACQUIRE,
    MODEL_RELEASE,
    MODEL_ACQ_REL,
    MODEL_SEQ_CST
} model_order;

typedef enum model_operation {
    MODEL_LOAD,
    MODEL_STORE,
    MODEL_EXCHANGE,
    MODEL_ADD,
    MODEL_SUB,
    MODEL_AND,
    MODEL_OR,
    MODEL_FENCE
} model_operation;

typedef struct model_site {
    const char *file;
    unsigned line;
} model_site;

uint64_t model_atomic(const void *object, model_operation operation, uint64_t operand,
                      model_order order, model_site site);

/* Gives the value that it found. */
uint64_t model_compare_exchange(const void *object, uint64_t expected, uint64_t desired,
                                model_order success, model_order failure, model_site site);

void model_lock(const void *mutex);
void model_unlock(const void *mutex);
void model_wait(const void *condition, const void *mutex);
void model_broadcast(const void *condition);

#endif
