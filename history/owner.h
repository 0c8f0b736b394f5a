/* SPDX-License-Identifier: Apache-2.0 */
/* Who shares the disk: users, and within a user, Kubernetes namespaces, since pods often all run as one. The
 * uid comes first because the kernel vouches for it, while a job may name any namespace. */
#pragma once

#include "analysis/model/origin.h"

struct owner {
    uint32_t uid;
    uint32_t namespace; /* a hash of its name, or 0 */
};

/* For what is the whole host's, and what 1.1.0 stored. It has a user's share. */
#define OWNER_NONE ((struct owner){UINT32_MAX, 0})

struct owner owner_of(const struct origin *origin);
int owner_compare(struct owner a, struct owner b);

/* In a file's name: ".u1000", ".u0n5f3a9c01", or nothing for OWNER_NONE. Returns `out`. */
#define OWNER_TAG_SIZE 24
const char *owner_tag(char *out, struct owner owner);
#define OWNER_TAG(owner) owner_tag((char[OWNER_TAG_SIZE]){0}, owner)
/* Returns what follows the tag. */
const char *owner_parse(const char *text, struct owner *ret);

/* Something that an owner keeps. */
struct holding {
    struct owner owner;
    uint64_t size;
    uint64_t staleness; /* of an owner's holdings, the stalest goes first */
    void *item;
};

/* Gives holdings to `drop` until their sizes add up to `excess`, each from whoever then has the most. So
 * nobody loses any while another has more. Reorders them. Fails only with -ENOMEM, before it drops any. */
int holdings_shed(struct holding *holdings, size_t count, uint64_t excess,
                  void (*drop)(void *context, void *item), void *context);
