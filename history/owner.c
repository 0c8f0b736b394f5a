/* SPDX-License-Identifier: Apache-2.0 */
#include "history/owner.h"

#include "common/base/hash.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

struct owner owner_of(const struct origin *origin) {
    size_t size = strlen(origin->namespace);

    return (struct owner){
        origin->uid,
        size == 0 ? 0 : (uint32_t)siphash13((const uint64_t[2]){0}, origin->namespace, size) | 1};
}

int owner_compare(struct owner a, struct owner b) {
    return a.uid != b.uid ? COMPARE(a.uid, b.uid) : COMPARE(a.namespace, b.namespace);
}

const char *owner_tag(char *out, struct owner owner) {
    char *end = out;

    *end = '\0';
    if (owner.uid != OWNER_NONE.uid)
        end += sprintf(end, ".u%" PRIu32, owner.uid);
    if (end > out && owner.namespace != 0)
        sprintf(end, "n%08" PRIx32, owner.namespace);
    return out;
}

const char *owner_parse(const char *text, struct owner *ret) {
    char *end;

    *ret = OWNER_NONE;
    if (text[0] != '.' || text[1] != 'u' || !isdigit((unsigned char)text[2]))
        return text;
    ret->uid = (uint32_t)strtoul(text + 2, &end, 10);
    if (end[0] == 'n' && isxdigit((unsigned char)end[1]))
        ret->namespace = (uint32_t)strtoul(end + 1, &end, 16);
    return end;
}

/* Sharing */

/* What one owner has left. */
struct share {
    struct owner owner;
    uint64_t size;
    const struct holding *next;
};

static int by_owner_and_staleness(const void *left, const void *right) {
    const struct holding *a = left, *b = right;
    int order = owner_compare(a->owner, b->owner);

    return order != 0 ? order : COMPARE(b->staleness, a->staleness);
}

static size_t list_shares(const struct holding *holdings, size_t count, struct share *shares) {
    size_t owners = 0;

    for (const struct holding *each = holdings; each < holdings + count; each++) {
        if (owners == 0 || owner_compare(shares[owners - 1].owner, each->owner) != 0)
            shares[owners++] = (struct share){each->owner, 0, each};
        shares[owners - 1].size += each->size;
    }
    return owners;
}

/* The largest namespace of the largest user, or NULL if nobody has anything. */
static struct share *find_largest(struct share *shares, size_t count) {
    struct share *largest = NULL, *own = shares;
    uint64_t most = 0, sum = 0;

    for (struct share *each = shares; each < shares + count; each++) {
        if (each->owner.uid != own->owner.uid)
            sum = 0;
        if (sum == 0 || each->size > own->size)
            own = each;
        sum += each->size;
        if (sum > most) {
            most = sum;
            largest = own;
        }
    }
    return largest;
}

int holdings_shed(struct holding *holdings, size_t count, uint64_t excess,
                  void (*drop)(void *context, void *item), void *context) {
    if (count == 0 || excess == 0)
        return 0;

    CLEANUP(freep) struct share *shares = calloc(count, sizeof(*shares));
    if (!shares)
        return -ENOMEM;
    qsort(holdings, count, sizeof(*holdings), by_owner_and_staleness);

    size_t owners = list_shares(holdings, count, shares);
    for (struct share *share; excess > 0 && (share = find_largest(shares, owners)); share->next++) {
        share->size -= share->next->size;
        excess = saturating_sub(excess, share->next->size);
        drop(context, share->next->item);
    }
    return 0;
}
