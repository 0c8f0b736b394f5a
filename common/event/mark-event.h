/* SPDX-License-Identifier: Apache-2.0 */
/* A mark as a record. Producers write it to shared memory, so it is as frozen as that layout. */
#pragma once

#include <stdint.h>

#define MARK_NAME_MAX 255U
#define MARK_NO_STEP UINT64_MAX

/* The words of a mark's payload. */
enum mark_word {
    MARK_NAME_ID, /* as interned, or 0 */
    MARK_STEP,
    MARK_NAME_NUMBER, /* private to the process */
    MARK_EXPECTED_NS, /* of a start that declares a pause; otherwise 0 */
};
