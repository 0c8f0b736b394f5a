/* SPDX-License-Identifier: Apache-2.0 */
/* Prints the events so far, but for nrt_tensor_free, each time Enter is pressed. */
#include <nrt-trace/sys-trace.h>
#include <stdio.h>

int main(void) {
    nrt_sys_trace_config_t *config = NULL;

    nrt_sys_trace_config_allocate(&config);
    nrt_sys_trace_config_set_capture_enabled_for_event_type(config, "nrt_tensor_free", false);
    NRT_STATUS status = nrt_sys_trace_start(config);
    nrt_sys_trace_config_free(config);

    while (status == NRT_SUCCESS && getchar() != EOF) {
        char *buffer = NULL;
        size_t size;

        status = nrt_sys_trace_fetch_events(&buffer, &size, NULL);
        if (status == NRT_SUCCESS)
            puts(buffer);
        nrt_sys_trace_buffer_free(buffer);
    }
    nrt_sys_trace_stop();
    return (int)status;
}
