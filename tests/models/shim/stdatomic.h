/* Hands every atomic access to the model checker. */
#ifndef HOPVEC_TESTS_MODELS_STDATOMIC_H
#define HOPVEC_TESTS_MODELS_STDATOMIC_H

#include "../checker.h"

typedef _Atomic bool atomic_bool;
typedef _Atomic int atomic_int;
typedef _Atomic unsigned atomic_uint;
typedef _Atomic size_t atomic_size_t;

#define memory_order_relaxed MODEL_RELAXED
#define memory_order_acquire MODEL_ACQUIRE
#define memory_order_release MODEL_RELEASE
#define memory_order_acq_rel MODEL_ACQ_REL
#define memory_order_seq_cst MODEL_SEQ_CST

#define MODEL_HERE ((model_site){__FILE__, __LINE__})
#define MODEL_TYPE(object) __typeof__((void)0, *(object))
#define MODEL_DO(operation, object, operand, order)                                                \
    ((MODEL_TYPE(object))model_atomic(object, operation, (uint64_t)(operand), order, MODEL_HERE))

#define atomic_init(object, value) MODEL_DO(MODEL_STORE, object, value, MODEL_RELAXED)
#define atomic_load_explicit(object, order) MODEL_DO(MODEL_LOAD, object, 0, order)
#define atomic_store_explicit(object, value, order) MODEL_DO(MODEL_STORE, object, value, order)
#define atomic_exchange_explicit(object, value, order)                                             \
    MODEL_DO(MODEL_EXCHANGE, object, value, order)
#define atomic_fetch_add_explicit(object, value, order) MODEL_DO(MODEL_ADD, object, value, order)
#define atomic_fetch_sub_explicit(object, value, order) MODEL_DO(MODEL_SUB, object, value, order)
#define atomic_fetch_and_explicit(object, value, order) MODEL_DO(MODEL_AND, object, value, order)
#define atomic_fetch_or_explicit(object, value, order) MODEL_DO(MODEL_OR, object, value, order)
#define atomic_thread_fence(order) model_atomic(NULL, MODEL_FENCE, 0, order, MODEL_HERE)

#define atomic_compare_exchange_strong_explicit(object, expected, desired, success, failure)       \
    ({                                                                                             \
        MODEL_TYPE(object) wanted = *(expected);                                                   \
        *(expected) = (MODEL_TYPE(object))model_compare_exchange(                                  \
            object, (uint64_t)wanted, (uint64_t)(desired), success, failure, MODEL_HERE);          \
        *(expected) == wanted;                                                                     \
    })
#define atomic_compare_exchange_weak_explicit atomic_compare_exchange_strong_explicit

#endif
