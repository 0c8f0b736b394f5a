/* SPDX-License-Identifier: Apache-2.0 */
/* A reader's connection, the job that it is being served, and when that job is committed. */
#pragma once

#include "common/json/build.h"
#include "daemon/server/daemon.h"

/* How much of a long reply a job makes at a time. */
#define CHUNK_SIZE (256 * KIB)

enum step {
    STEP_DONE,
    STEP_MORE,
    STEP_SLEEP,   /* until client_wake() */
    STEP_RETRY,   /* in a few milliseconds */
    STEP_DELIVER, /* done, and to be committed once the client has read it all */
    STEP_CONFIRM, /* done, and to be committed if the client asks for that */
    STEP_FAILED,  /* half-way through a reply, so that the connection must end */
};

/* A request that takes more than one turn of the loop. It is part of a larger struct of its command's. */
struct job {
    /* Adds to the client's output, which is empty. */
    enum step (*step)(struct job *job, struct client *client);
    void (*commit)(struct job *job);
    void (*free)(struct job *job);
};

/* A place in the queue for a cursor. The first in it holds the cursor. */
struct claim {
    struct cursor *cursor;
    uint64_t since_ns;
    struct claim *prev, *next;
};

struct client {
    struct watch watch;
    struct daemon *daemon;
    struct ucred peer;
    bool confined;        /* it came through user.sock: see access.h */
    uint64_t progress_ns; /* when it last sent a request or took some output */
    uint64_t rests_until_ns;

    struct buffer in;
    bool discarding; /* the rest of a request that is too large */
    bool at_end;     /* it has shut down its sending side */
    struct buffer out;
    size_t sent;

    struct job *job;
    enum step last_step;
    struct job *unconfirmed;
    bool taken_over; /* another client has had the events that were unconfirmed */
    struct claim claim;
    struct cursor *own_cursor;

    struct client *prev, *next;
};

static inline struct client *cursor_holder(const struct cursor *cursor) {
    return CONTAINER_OF(cursor->claims, struct client, claim);
}

static inline bool client_has_output(const struct client *client) {
    return client->sent < client->out.size;
}

/* The whole of a reply is in the socket, where nothing can keep the client from reading it. */
static inline bool client_is_delivering(const struct client *client) {
    return client->job && client->last_step == STEP_DELIVER && !client_has_output(client);
}

void client_close(struct client *client);
void clients_close(struct daemon *daemon);

/* Makes the job the client's. */
void client_start(struct client *client, struct job *job);

/* Has the job's next step taken on the next turn of the loop. */
void client_wake(struct client *client);

/* Frees a job that has been taken from the client, or does nothing with NULL. */
void client_end_job(struct client *client, struct job *job, bool commit);

/* Ends the job that awaits a commit, if there is one, and lets go of its cursor. */
void client_end_unconfirmed(struct client *client, bool commit);

/* Frees the cursor of a client that holds it and has stalled. */
void client_take_over(struct client *client);

/* Commits the client's fetch if it has been read to its end, and returns whether it did. */
bool client_settle(struct client *client);

/* Commits every fetch that has been read to its end, so that what follows sees the cursors moved. */
void clients_settle(struct daemon *daemon);
