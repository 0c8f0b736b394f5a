/* SPDX-License-Identifier: Apache-2.0 */
/* How a fact leaves a process. It is for the relay, import and the simulator, and not in the library. */
#pragma once

#include "analysis/model/fact.h"
#include "client/producer/producer.h"

/* For one thread at a time, and a producer that writes no costs. It never waits. The daemon counts a fact
 * that does not reach it. Without a daemon this does nothing, so send again what still holds. */
void producer_send_fact(struct nrtt_producer *producer, const struct fact *fact);
