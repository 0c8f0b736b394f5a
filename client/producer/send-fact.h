/* SPDX-License-Identifier: Apache-2.0 */
/* How import and the simulator send a fact. The relay has its outbox. */
#pragma once

#include "analysis/model/fact.h"
#include "client/producer/producer.h"

/* For one thread at a time, and a producer that writes no costs. It never waits. The daemon counts a fact
 * that does not reach it. Without a daemon this does nothing, so send again what still holds. */
void producer_send_fact(struct nrtt_producer *producer, const struct fact *fact);
