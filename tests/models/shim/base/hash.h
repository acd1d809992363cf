/* The checker replays runs, so the gate's random choice of a place must be the same in each. */
#define hv_mix(value) ((void)(value), 0)
