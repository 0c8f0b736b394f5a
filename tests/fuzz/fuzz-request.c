/* SPDX-License-Identifier: Apache-2.0 */
/* The request parser, and the parsers of the values that a request can hold. */
#include "common/base/parse.h"
#include "common/event/type-filter.h"
#include "daemon/server/request.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct request request;
    struct text text;

    if (request_parse(&request, (struct text){(const char *)data, size}) == 0) {
        request_text(&request, "command", &text);
        request_bool(&request, "peek", &(bool){0});
        request_u64(&request, "pid", INT32_MAX, &(uint64_t){0});
        request_i64(&request, "nc_idx", -1, CORES_MAX, &(int64_t){0});
        request_either(&request, "clock", "device", "host", &(bool){0});
        if (request_text(&request, "cores", &text))
            parse_cores(text, &(struct core_set){0});
        if (request_text(&request, "types", &text))
            type_filter_parse(text, &(struct type_filter){0}, &(struct error){0});
    }
    if (request_check(&request) < 0)
        assert(request.error.message[0] && !strchr(request.error.message, '\033'));
    return 0;
}
