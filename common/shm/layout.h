/* SPDX-License-Identifier: Apache-2.0 */
/* The layout of the memory that a producer shares with the daemon. Workloads keep their old producer
 * library for years, so version 1 is frozen: a later one may only give meaning to reserved zeros.
 *
 *     0         struct region_header
 *     4 KiB     struct ring_control, one for each ring
 *     64 KiB    interned names, each after its size as a uint32_t
 *     1088 KiB  the slots of each ring
 *
 * The rings are one for each core, then the cost ring, then the annex, which holds the JSON of
 * verbatim events.
 *
 * A producer that writes no costs may keep facts in the cost ring's slots, under a head of their own, where
 * no reader of costs and no daemon before 1.2.0 looks. */
#pragma once

#include "common/base/parse.h"
#include "common/event/mark-event.h"
#include "common/event/names.h"
#include "common/shm/ring.h"

#include <assert.h>

/* Copies a string into an array, cut to fit. It reads no more of `from` than fits, so that needs no NUL. */
#define SET_STRING(array, from) ((void)(*stpncpy((array), (from), sizeof(array) - 1) = '\0'))

#define LAYOUT_MAGIC UINT64_C(0x65636172742d746e) /* "nt-trace" */
#define LAYOUT_VERSION 1U

#define LAYOUT_CONTROLS_OFFSET (4 * KIB)
#define LAYOUT_NAMES_OFFSET (64 * KIB)
#define LAYOUT_SLOTS_OFFSET (LAYOUT_NAMES_OFFSET + NAMES_BYTES_MAX)

#define RING_SIZE_MIN 1024U
#define RING_SIZE_DEFAULT 262144U
#define RING_SIZE_MAX 16777216U

/* Ring sizes are powers of two. Only the annex may be absent, with size 0. */
struct geometry {
    uint32_t core_count;
    uint32_t core_slots;
    uint32_t cost_slots;
    uint32_t annex_slots;
};

/* What a producer could not put in a ring, and so counts itself. */
enum miss {
    MISS_BAD_CORE,   /* events for a core past core_count */
    MISS_AFTER_FORK, /* events of a forked child that did not attach */
    MISS_UPSTREAM,   /* events that libnrt dropped, or that the relay could not pass on */
    MISS_NAME,       /* names that were refused */
    MISS_REFUSED,    /* events written before a slow daemon refused the rings; the daemon counts these */
    MISS_COUNT,
};

enum relay_state {
    RELAY_NONE,
    RELAY_CAPTURING,   /* it owns libnrt's capture */
    RELAY_COPYING,     /* the workload owns it; the relay copies what the workload fetches */
    RELAY_STANDING_BY, /* the workload's inspect session owns it */
    RELAY_STAYING_OUT, /* its reason says why */
    RELAY_FAILED,
    RELAY_CLOSED,
    RELAY_CUT_OFF, /* the daemon's word for one whose process died while it had the capture */
    RELAY_STATE_COUNT,
};

#define RELAY_REASON_SIZE 256

enum closed {
    CLOSED_NOT,
    CLOSED_BY_CALL, /* to nrtt_close() */
    CLOSED_BY_EXIT, /* the process is ending in good order, and may write until it has */
};

/* Whose events these are, as the process knew it when it opened its producer. analysis/model/origin.h
 * explains the members. */
struct identity {
    char job_id[128];
    char step[32];
    char pod[256];
    char namespace[64];
    int32_t rank;
    uint32_t world_size;
    uint32_t restart;

    /* The rest is zero unless the producer stands for another process: one that is imported or simulated. */
    uint32_t pid;
    uint32_t state;
    uint32_t reserved;
    uint64_t ended_ns;
    uint64_t dropped;
    char host[256];
    char boot[40];
};

/* What a process knows of where its cores are. Zeroed, it knows nothing. */
struct placement {
    struct core_set visible; /* NEURON_RT_VISIBLE_CORES */
    uint64_t devices;        /* a bit for each of the host's that is in its /dev */
    uint32_t is_unordered;   /* the list does not rise, so which core comes where is not known */
    uint32_t reserved;
};

enum witness {
    WITNESS_NONE,
    WITNESS_ITSELF, /* by what it gave to exit(), after which it may yet crash */
    WITNESS_KERNEL, /* through its parent or its pidfd */
};

#define SIGNALS_KEPT 2U

/* How a relayed process ended. */
struct process_end {
    uint64_t time_ns; /* Unix time of the first word of it */
    uint32_t wait_status;
    uint32_t witness;
    /* The first and the last that it was sent. */
    struct sent_signal {
        uint64_t time_ns;
        uint32_t signal;
        uint32_t by_launcher;
    } signals[SIGNALS_KEPT];
};

struct region_header {
    /* Written once, by whoever makes the memory. */
    uint64_t magic;
    uint32_t version;
    uint32_t reserved_12;
    struct geometry geometry;
    uint64_t reserved_32[4];

    /* Written by the producer. */
    _Atomic uint32_t names_bytes;
    _Atomic uint32_t closed; /* enum closed */
    _Atomic uint32_t relay_state;
    uint32_t reserved_76[13];
    _Atomic uint64_t misses[16];
    _Atomic int32_t worker_gids[CORES_MAX];

    /* Written by producers from 1.1.0 on. */
    _Atomic uint32_t identified;     /* `identity` is complete, and will not change */
    _Atomic uint32_t world_size;     /* the largest that an nrt_load_collectives has given */
    _Atomic uint64_t interrupted_ns; /* as in struct origin */
    _Atomic uint64_t relay_cpu_ns;

    /* Written by producers from 1.2.0 on. */
    _Atomic uint64_t facts_head;
    _Atomic uint64_t facts_sent; /* those that did not fit included */
    uint64_t reserved_1320[3];

    /* Written by producers from 1.1.0 on. */
    struct identity identity;
    char relay_reason[RELAY_REASON_SIZE];

    /* From 1.2.0 on. The producer writes its own exit status, and the daemon what others tell it. */
    struct process_end ending;
    struct placement placement; /* written before `identified` */
};

/* How far a reader has come in one ring. Its next ticket is the sum of the four. */
struct position {
    uint64_t origin; /* where it began */
    uint64_t read;
    uint64_t lost;
    uint64_t invalid;
};

#define BOOKMARK_COUNT 2U

struct ring_control {
    _Atomic uint64_t head;
    uint64_t reserved_8[7];
    /* Where the default cursor and the spool stand, left by one daemon for the next. */
    struct position bookmarks[BOOKMARK_COUNT];
};

/* A core ring's slot holds a struct nrtt_event and a tag, which is 0 for an ordinary event. The tag of
 * a verbatim event also says where its JSON is, and its record is then unused. */
#define TAG_HIDE_MODEL_NAME UINT64_C(1)
#define TAG_VERBATIM UINT64_C(2)
#define TAG_SIZE_SHIFT 2    /* 16 bits */
#define TAG_TICKET_SHIFT 18 /* the first of consecutive tickets in the annex */
#define ANNEX_SLOT_BYTES ((SLOT_WORDS - 1) * sizeof(uint64_t))

/* With this tag alone, the record is a mark. */
#define TAG_MARK UINT64_C(4)

/* A fact is JSON, in consecutive slots. The tag of the first has its size and its number, from 0. That of the
 * others is 0. */
#define FACT_SIZE_MAX 65535U
#define FACT_NUMBER_SHIFT 16
#define FACT_SLOTS 4096U /* at most */

/* The words of a cost ring's record. */
enum cost_word {
    COST_TYPE,
    COST_THREAD_ID,
    COST_PC,
    COST_CPU,
    COST_MEM,
};

static_assert(sizeof(struct slot) == 128, "layout 1 is frozen");
static_assert(sizeof(struct ring_control) == 128, "layout 1 is frozen");
static_assert(offsetof(struct region_header, geometry) == 16, "layout 1 is frozen");
static_assert(offsetof(struct region_header, names_bytes) == 64, "layout 1 is frozen");
static_assert(offsetof(struct region_header, misses) == 128, "layout 1 is frozen");
static_assert(offsetof(struct region_header, worker_gids) == 256, "layout 1 is frozen");
static_assert(offsetof(struct region_header, identity) == 1344, "layout 1 is frozen");
static_assert(sizeof(struct identity) == 816, "layout 1 is frozen");
static_assert(sizeof(struct region_header) <= LAYOUT_CONTROLS_OFFSET, "the header must fit");
static_assert(LAYOUT_SLOTS_OFFSET == 1088 * KIB, "layout 1 is frozen");
static_assert(LAYOUT_CONTROLS_OFFSET + (CORES_MAX + 2) * sizeof(struct ring_control) <= LAYOUT_NAMES_OFFSET,
              "the controls must fit");
