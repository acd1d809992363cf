/* Threads that use the library's own cache/slot.c and os/gate.c. Each run of a scenario must end,
 * with no race on the data, and with the locks as they began. */
#include "cache/slot.h"
#include "checker.h"
#include "os/gate.h"

static hv_pool pool;
static hv_slot slot, other_slot;
static hv_gate gate;

/* ---- os/places.c, for threads that are coroutines ---- */

static hv_place more_places[HV_PLACES_PER_CHUNK];
static void *segment[] = {more_places};
static size_t numbers[MODEL_THREADS];

hv_place *hv_own_place(hv_places *places)
{
    return hv_place_at(places, numbers[model_thread()] % hv_places_count(places));
}

hv_place *hv_move_to_place(hv_places *places, size_t nth)
{
    numbers[model_thread()] = nth;
    return hv_place_at(places, nth);
}

void hv_places_grow(hv_places *places, hv_memory *memory)
{
    (void)memory;
    atomic_store_explicit(&places->more.count, 1, memory_order_release);
}

/* ---- Pins and latches ---- */

static void start_cold(void)
{
    pool.places.more.segments[0] = segment;
    for (size_t nth = 0; nth < MODEL_THREADS; nth++)
        numbers[nth] = 0;
    HV_STORE_RELAXED(&slot.state, HV_SLOT_VALID);
    HV_STORE_RELAXED(&other_slot.state, HV_SLOT_VALID | HV_SLOT_HOT);
}

static void start_hot(void)
{
    start_cold();
    hv_slot_make_hot(&slot);
}

/* As hv_pool_pin() and hv_pool_unpin(). It loads a record that is gone. */
static void read_record(void)
{
    hv_place *place = hv_slot_state(&slot) & HV_SLOT_HOT ? hv_slot_announce(&pool, &slot) : NULL;
    if (!place && !hv_slot_try_pin(&pool, &slot) && !hv_slot_pin_or_latch(&pool, &slot)) {
        model_write();
        hv_slot_unlatch(&pool, &slot, HV_SLOT_VALID, 0);
    }
    model_read();
    if (place) {
        hv_slot_withdraw(&pool, &slot, place);
    } else {
        hv_slot_make_hot(&slot);
        hv_slot_unpin(&pool, &slot);
    }
}

static void read_twice(void)
{
    read_record();
    read_record();
}

static void read_then_pin_another(void)
{
    read_record();
    hv_place *place = hv_slot_announce(&pool, &other_slot);
    if (place)
        hv_slot_withdraw(&pool, &other_slot, place);
}

static void read_from_a_new_place(void)
{
    hv_places_grow(&pool.places, NULL);
    hv_move_to_place(&pool.places, 1);
    read_record();
}

static void change(void)
{
    hv_slot_latch(&pool, &slot);
    model_write();
    hv_slot_unlatch(&pool, &slot, HV_SLOT_VALID, 0);
}

static void evict(void)
{
    if (!hv_slot_latch_if_idle(&pool, &slot))
        return;
    model_write();
    hv_slot_unlatch(&pool, &slot, 0, HV_SLOT_VALID);
}

static void check_slot(void)
{
    model_require(!(hv_slot_state(&slot) & ~(HV_SLOT_VALID | HV_SLOT_HOT | HV_SLOT_AWAITED)));
    for (size_t nth = 0; nth < 2; nth++)
        model_require(!HV_LOAD_RELAXED(&hv_place_at(&pool.places, nth)->announced));
}

/* ---- The gate ---- */

static void visit_by_place(void)
{
    hv_place *place = hv_gate_enter_by_place(&gate, &pool.places, NULL);
    model_read();
    hv_gate_leave_by_place(&gate, place);
}

static void visit(void)
{
    hv_gate_enter(&gate);
    model_read();
    hv_gate_leave(&gate);
}

static void reload(void)
{
    hv_gate_close_with_places(&gate, &pool.places);
    model_write();
    hv_gate_open_with_places(&gate, &pool.places);
}

static void check_gate(void)
{
    model_require(!hv_gate_after_fork(&gate, &pool.places));
}

const model_scenario model_scenarios[] = {
    {"a hot record is changed", start_hot, {read_twice, change}, check_slot},
    {"a hot record is evicted", start_hot, {read_twice, evict}, check_slot},
    {"a record becomes hot", start_cold, {read_twice, change}, check_slot},
    {"the reader goes on", start_hot, {read_then_pin_another, change}, check_slot},
    {"the reader's place is new", start_hot, {read_from_a_new_place, change}, check_slot},
    {"two readers share a place", start_hot, {read_record, read_record, change}, check_slot},
    {"a change meets an eviction", start_hot, {read_record, evict, change}, check_slot},
    {"both ways into the gate", start_cold, {visit, visit_by_place, reload}, check_gate},
    {"the gate gets places", start_cold, {visit_by_place, visit_by_place, reload}, check_gate},
};
const size_t model_scenario_count = sizeof model_scenarios / sizeof *model_scenarios;
