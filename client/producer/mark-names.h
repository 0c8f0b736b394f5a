/* SPDX-License-Identifier: Apache-2.0 */
/* The names of this process's marks, by number. The table takes no lock, and so is whole after any fork. */
#pragma once

#include "client/producer/producer.h"

#define MARK_NAME_BITS 12
#define MARK_NAME_SLOTS (1U << MARK_NAME_BITS)

/* Gives 0, which has no name, once the table is full. */
uint32_t mark_name_number(const char *name);

/* It lasts as long as the process. */
struct text mark_name_text(uint32_t number);

/* The id that the producer has for that name, or 0. `stamp` is not 0, and differs for each producer. */
uint64_t mark_name_id(uint32_t number, struct nrtt_producer *producer, uint64_t stamp);
