/* SPDX-License-Identifier: Apache-2.0 */
/* An item's payload, as JSON. */
#pragma once

#include "client/ctl/report/items.h"
#include "common/json/build.h"
#include "common/trace/writer.h"

/* Adds the members of the start's payload and of the stop's to an open object. A key that both have is
 * "stop_KEY" the second time, and an integer that a double would round becomes a string. */
void args_put(struct json *json, const struct core *core, const struct item *item, struct writer *writer);
