/* SPDX-License-Identifier: Apache-2.0 */
/* Records one execution of a model. It is C, and C++ too. */
#include <nrt-trace/producer.h>
#include <stdio.h>

int main(void) {
    struct nrtt_producer *tracer = NULL;
    union nrtt_data data = {{0}};

    /* After a failure `tracer` stays NULL, and every call below does nothing. */
    int r = nrtt_open(&tracer, NULL);
    if (r < 0)
        fprintf(stderr, "running untraced: %s\n", strerror(-r));

    data.nrt_execute.model_id = nrtt_intern(tracer, "file.neff");
    {
        NRTT_SCOPE(call, tracer, 0, NRTT_NRT_EXECUTE, &data);

        data.nrt_tensor_write.tensor_id = 7;
        data.nrt_tensor_write.size = 4096;
        struct nrtt_span copy = nrtt_start(tracer, 0, NRTT_NRT_TENSOR_WRITE, &data);
        nrtt_stop(&copy, NULL);
    }
    nrtt_close(tracer);
    return 0;
}
