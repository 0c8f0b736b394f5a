/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/model/nrt-status.h"

#include <stddef.h>

struct status_meaning status_meaning(uint32_t status) {
    static const struct status_meaning meanings[] = {
        {4, STATUS_NO_MEMORY, "a resource could not be had"},
        {5, STATUS_TIMEOUT, "a timeout"},
        {6, STATUS_HARDWARE, "a hardware error"},
        {11, STATUS_OTHER, "no host memory"},
        {101, STATUS_HARDWARE, "an unrecoverable execution unit"},
        {1003, STATUS_NAN, "completed with NaN"},
        {1004, STATUS_OTHER, "completed with errors"},
        {1006, STATUS_OTHER, "an index out of bounds"},
        {1200, STATUS_TIMEOUT, "stuck in a collective"},
        {1201, STATUS_HARDWARE, "an error in HBM"},
        {1202, STATUS_HARDWARE, "an error in on-chip memory"},
        {1203, STATUS_HARDWARE, "a DMA error"},
        {1205, STATUS_HARDWARE, "a repairable error in HBM"},
        {1206, STATUS_NETWORK, "the EFA network failed"},
    };

    for (size_t i = 0; i < sizeof(meanings) / sizeof(*meanings); i++)
        if (meanings[i].status == status)
            return meanings[i];
    return (struct status_meaning){.status = status};
}
