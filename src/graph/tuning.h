/* The graph's tuning values. None is part of the file format: any may change, and an index built
 * under other values still opens and takes updates. Distances are squared unless a name says not.
 */
#ifndef HOPVEC_GRAPH_TUNING_H
#define HOPVEC_GRAPH_TUNING_H

/* ---- Levels (update/plan.c) ---- */

#define HV_LEVEL_BITS 5 /* One node in 2^5 is on the next level too. */

/* ---- Sketches and measuring (record/) ---- */

/* Few dimensions would give coarse sketches, so they are rotated into this many. */
#define HV_MIN_SKETCH_BITS 256

/* The byte tables of a query q err by about 0.008|q|, and the sketches of a node c by about
 * 0.6|q - c|. Where |q| is over 32 times |q - c|, as in a tight cluster far from the origin, a hop
 * makes tables of q - c instead. */
#define HV_FAR_FROM_ORIGIN (32.0f * 32.0f)

/* Upper halves (f32) or integers (i8) will do while their rounding is under a 32nd of the
 * distance; under ip, while the squared cosine is under this, which leaves out angles below six
 * degrees. */
#define HV_FINE_ENOUGH (32.0f * 32.0f)
#define HV_NEARLY_PARALLEL 0.99

/* With fewer dimensions, integers save less than it costs to make a distance of their product. */
#define HV_LEAST_INTEGER_DIM 128

/* ---- The walk (search/walk.c, frontier.c, visited.c) ---- */

/* A candidate's key is its estimate less this many standard errors. For a query with k=10, 0.7 and
 * 1.3 need the same hops to within a few percent, and 0 up to half as many again. With k=100, 0.5
 * saves 14 to 29% of the hops at a recall of 0.95, but gives less recall for a given ef. For an
 * insert, 1 takes up to half as long again for the same graph, and 0 makes a weaker one under ip.
 */
#define HV_QUERY_DOUBT 1.0f
#define HV_INSERT_DOUBT 0.5f

/* The frontier starts with room for between 2^10 and 2^13 sightings, and grows from there. */
#define HV_LEAST_FRONTIER_ORDER 10
#define HV_MAX_FIRST_FRONTIER_ORDER 13

/* The bloom filter starts with room for ef and this many more hops, but for no more nodes than the
 * limit. It grows from there. Without sketches a hop visits several nodes. */
#define HV_EXPECTED_EXTRA_HOPS 24
#define HV_EXPECTED_VISITS_PER_CLASSIC_HOP 16
#define HV_MAX_EXPECTED_VISITS 4096

/* With five bits in one word for each node, this errs about once in 50,000 look-ups. */
#define HV_BLOOM_WORDS_PER_NODE 2
#define HV_LEAST_BLOOM_ORDER 7 /* 2^7 words. */

#define HV_MAX_WRONG_GUESSES 2 /* In a row, before a walk stops prefetching by them. */

/* A loop that measures one record after another prefetches this many ahead. */
#define HV_RECORDS_AHEAD 2

/* A long search can be cancelled after this many records. */
#define HV_RECORDS_PER_REPORT 4096

/* ---- Trusting the estimates (search/trust.c) ---- */

/* A hop adds to the suspicion if its distance is within this many standard errors of the last one.
 * The mean is about 1 where the sketches are good, and 0.2 for a language model's hidden states. */
#define HV_SUSPICIOUS_CHANGE 0.33f

/* Trying to mute is cheap and harmless. Measuring is not: where estimates are merely poor, it finds
 * less than they do. */
#define HV_SUSPICION_TO_MUTE 0.6f
#define HV_SUSPICION_TO_MEASURE 2.5f

/* The nodes from which the variance of each component is taken. */
#define HV_LEAST_MUTING_SAMPLE 8
#define HV_MUTING_SAMPLE 16

/* A component is steady with this share of the mean variance. Up to 0.57, leaving it out would lose
 * less signal than noise; the margin is for the small sample. Muting must leave at most the second
 * share of the query's squared length. */
#define HV_STEADY_VARIANCE 0.25
#define HV_LOUDNESS_LEFT 0.5

#define HV_BEYOND_NOISE 3.0f /* Standard errors. */

/* ---- Top-k searches and cursors (search/top_k.c, cursor.c) ---- */

/* Beside a writer, spare hits make up for those that turn out gone or repeated. A search that is
 * still left short walks again, and after this many walks scans. */
#define HV_SPARE_HITS 4
#define HV_MAX_WALKS_BESIDE_WRITER 3

/* The ids that the move log starts with room for. A search that more have passed makes room for
 * this many times their number. */
#define HV_LEAST_MOVES 256
#define HV_MOVE_LOG_GROWTH 4

/* Distances crowd together further out, so the same accuracy takes a longer look: a cursor adds one
 * to its ef for every two vectors that it has passed. */
#define HV_VECTORS_PER_EXTRA_EF 2

/* ---- Walking or scanning (search/filter.c) ---- */

/* Costs are in nanoseconds on one Zen core, fitted from 3 to 1,536 dimensions. Only their ratios
 * matter. */
#define HV_SKETCH_HOP_COST 850
#define HV_CLASSIC_HOP_COST 300
#define HV_MEASURE_COST 100 /* For a node that a walk measures without expanding it. */
#define HV_WALKED_BYTE_COST 0.1
#define HV_CURSOR_WALK_FACTOR 1.5 /* It reads whole vectors, and keeps every candidate and hit. */

/* The shortest walk measures as many nodes as it wants, and expands a quarter of them and 8. */
#define HV_WANTED_PER_LEAST_HOP 4
#define HV_LEAST_EXTRA_HOPS 8

/* A scan knows its next record, so its bytes come cheaper. A cursor's sorts all the matches. */
#define HV_MATCH_COST 55
#define HV_SCANNED_BYTE_COST 0.05
#define HV_RANKING_COST 100

/* It finds the matches by looking up each id of a list, or by testing each entry of the node table.
 * A callback is taken to be a cheap one. */
#define HV_LOOK_UP_COST 35
#define HV_ENTRY_COST 4
#define HV_HASHED_TEST_COST 8
#define HV_CALLBACK_COST 2

/* The share of a scan's cost that a walk may spend before it has found any match. Less would favour
 * rare and far matches, and more those that begin just beyond the query's surroundings. */
#define HV_UNEARNED_SHARE 0.6

/* The share that it may spend if matches come too slowly for it to beat the scan. That is what
 * rare, scattered matches waste; at a tenth they would gain only a few percent more. */
#define HV_HOPELESS_SHARE 0.2

/* To foresee its length, a walk counts a few more matches than it has met, since it has seen
 * little. Sketches give candidates the benefit of the doubt, so with them a walk among text
 * embeddings meets about twice the matches that it wants. A classic walk meets hardly any more. */
#define HV_LUCKY_MATCHES 3
#define HV_MATCHES_PER_WANTED 2

/* To count the matches, a search tries this many ids, and then four times as many each time, until
 * one of them stands for under a 24th of the scan's cost, which is then known to about a fifth; or
 * until it has tried every 16th id. */
#define HV_FIRST_SAMPLE 128
#define HV_SAMPLE_GROWTH 4
#define HV_SAMPLE_RESOLUTION 24
#define HV_LEAST_SAMPLE_STRIDE 16

/* ---- Scanning (search/scan.c, nodes/id_map.c) ---- */

/* The ids of a list are looked up so many at a time, so that their cache misses overlap. More gain
 * nothing. */
#define HV_LOOK_UPS_AT_ONCE 32

/* How many turns before measuring a match a scan prefetches each thing that it needs. The slot has
 * the record's address, and the header brings its translation. */
#define HV_SCAN_SLOTS_AHEAD 8
#define HV_SCAN_HEADERS_AHEAD 4
#define HV_SCAN_VECTORS_AHEAD 2

/* ---- Inserting (update/plan.c, tree.c) ---- */

#define HV_PARENT_CANDIDATES 8 /* The nearest nodes that a plan remembers. */

/* A plan is mended for up to this many nodes that were added since. For more it is made again. */
#define HV_RECENT_NODES 256

/* A planned link is mended by measuring the links that its record has gained since. Beyond this
 * many it is cheaper to estimate them all again. */
#define HV_MOST_LINKS_MEASURED 12

#define HV_MAX_CHILDREN 12 /* A record's other positions stay free for the most useful links. */

/* Proving that a node is no descendant means climbing to the root. Sorted data can make that a long
 * way, and then the grandparent, which is always safe, serves instead. */
#define HV_MAX_CLIMB 256

/* ---- Rounds (api/write.c, bulk.c) ---- */

/* In a longer round threads wait less for each other, but each row measures more peers. A batch's
 * rounds have so many rows for each thread, within these limits. */
#define HV_ROWS_PER_THREAD 4
#define HV_LEAST_ROUND 128
#define HV_LONGEST_ROUND 512

/* ---- The bulk build (api/build.c, bulk.c, bulk/) ---- */

/* Its rounds cannot depend on the threads. They have this many rows, or fewer if their plans would
 * take more than a 16th of the budget. */
#define HV_BULK_ROUND 256
#define HV_BUDGET_PER_ROUND 16

/* Shuffled rows do not measure their peers if the window and the graph both hold this many rounds.
 * A row then misses one in 64 of its earlier neighbours, and saves a 20th of its time. */
#define HV_ROUNDS_TO_IGNORE_PEERS 32

#define HV_FRAMES_PER_WINDOW_NODE 2 /* The other half of the cache is for reading. */

/* One row in this many goes in before the rest. A window's rows find no way into a tight cluster of
 * another window unless some of it came early. Each early row is written twice more. */
#define HV_ROWS_PER_EARLY_ROW 8

/* Closed records that are written for each row planned. It must keep up, and not hold up a round.
 */
#define HV_WRITES_PER_ROW 3

#define HV_STOP_EF 4 /* A row in the wrong window costs only cache misses. */

/* ---- The sweep (update/sweep.c, nodes/graph.c, search/walk.c) ---- */

/* A sweep begins when a tenth of the records are dead, and ends before a 16th more are. */
#define HV_LIVE_PER_DEAD 10
#define HV_RECORDS_PER_SWEEP_STEP 16

/* A record lies among the dead if a quarter of its links lead to them. Scattered removals seldom
 * bring that about, so they cost no more than the sweep. */
#define HV_LINKS_PER_DEAD 4

/* A walk may expand ef / 2 + 8 dead nodes, and one more for every four live ones. That is more than
 * it meets where the dead are scattered, and enough to cross a region of them. */
#define HV_EF_PER_DEAD_HOP 2
#define HV_EXTRA_DEAD_HOPS 8
#define HV_LIVE_HOPS_PER_DEAD 4

#define HV_FEW_LINKS 12 /* A record that it leaves with fewer is linked afresh, by a walk. */

/* An index in memory keeps a spare frame for every 16 vectors. One vector in 31 has an upper node;
 * the other spares hold the removed while the sweep frees them. Without those, every change at the
 * budget would need a whole sweep. A small index keeps one more for every 8, up to 8. */
#define HV_VECTORS_PER_SPARE_FRAME 16
#define HV_VECTORS_PER_EXTRA_FRAME 8
#define HV_MAX_EXTRA_FRAMES 8

/* ---- Five heuristics against clusters that lose their exits ---- */

/* 1. Barely occluded links (update/select.c) rank above all others. The limit is 64, where HNSW's
 * heuristic would drop a link, and the usual error of the sketches. */
#define HV_BARELY_OCCLUDED 70

/* 2. Passed nodes (update/candidates.c): an insert also considers the hits that nearer ones
 * displaced, and the nodes under up to this many that its walk expanded one level up. */
#define HV_MAX_PASSED 16

/* 3. Borrowed links (update/candidates.c): it also considers the far ends of the nearest nodes'
 * barely occluded links. It ranks several for each that it takes, as many are repeats. */
#define HV_BORROW_FROM_NEAREST 24
#define HV_MAX_BORROWED 12
#define HV_RANKED_PER_BORROWED 4

/* 4. Heirs (update/sweep.c): a barely occluded link to a dead node passes to a node beyond it.
 * Until then a record keeps such links (update/select.c), but only a few: each version of a vector
 * that is replaced again and again would leave one, and push out a live link. */
#define HV_MAX_AWAITING_HEIRS 3

/* 5. The second walk for crowds (search/crowd.c). The best 8 hits are a crowd if their distances
 * differ by under a 32nd, and the first and last lie 16 times nearer to each other than to the
 * query. The walk then runs again with 8 times the ef. */
#define HV_CROWD 8
#define HV_CROWD_SPREAD_DIVISOR 32
#define HV_CROWD_TIGHTNESS 16
#define HV_CROWDED_EF_FACTOR 8

/* ---- Reading ahead (search/read_ahead.c, walk.c, scan.c) ---- */

/* A miss is slow if it takes this many nanoseconds, and more for each byte of the record. One that
 * the system serves from memory takes a fifth of that or less. */
#define HV_SLOW_MISS 15000
#define HV_SLOW_MISS_PER_BYTE 1

/* Reading the clock twice would add 2% to a fast miss, so only one in this many is timed. */
#define HV_MISSES_PER_TIMING 8

/* The disk is cold if a second slow miss is among this many after the first; a thread is preempted
 * far more seldom. It is warm again after the second number of fast ones in a row, whose needless
 * hints cost about as much as one slow miss. */
#define HV_MISSES_TO_CONFIRM 16
#define HV_FAST_MISSES_TO_WARM 128

/* A walk hints at its best three candidates, and one more for every eight hits. Two in three of
 * them are expanded. More gain a few percent on a disk with a deep queue, and lose as much on one
 * without. A scan, which is certain, stays the greatest number ahead. */
#define HV_READ_AHEAD 3
#define HV_HITS_PER_READ_AHEAD 8
#define HV_MAX_READ_AHEAD 16

/* A scan of the table hints only if fewer than one node in this many is a match. */
#define HV_NODES_PER_SPARSE_MATCH 8

#define HV_HINTS_REMEMBERED 128 /* A candidate seldom waits through so many. */

#endif
