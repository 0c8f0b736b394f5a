/* SPDX-License-Identifier: Apache-2.0 */
/* A finding as JSON, for reports and for history alike. docs/reference/diagnose.md has the keys. */
#pragma once

#include "analysis/model/finding.h"
#include "analysis/model/places.h"

/* Adds members to an open object. */
void finding_put(struct json *json, const struct finding *finding);

/* Reads what finding_put() wrote into a zeroed finding, but for its cores, which only the caller can find. A
 * kind of a later release gives FINDING_KIND_COUNT. Fails with -EBADMSG or -ENOMEM; release the finding
 * either way. */
int finding_read(struct text object, struct finding *finding);
