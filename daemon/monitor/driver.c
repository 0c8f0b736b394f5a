/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/monitor/driver.h"

#include "analysis/explain/wording.h"
#include "daemon/base/log.h"
#include "daemon/monitor/core-map.h"
#include "daemon/monitor/meter.h"
#include "daemon/monitor/sysfs.h"

/* A hang is overdue after 5 s, so the verdict has an error that came with it. */
#define READ_EVERY_NS (2 * NS_PER_SEC)

/* Times are monotonic. While it is busy, `directory` and `next` are the worker's. */
struct driver {
    uv_work_t work;
    struct monitor *monitor; /* NULL once it is closed */
    bool busy;
    char directory[CONFIG_TEXT_SIZE];
    uint64_t next_began_ns;
    uint64_t last_began_ns;
    struct reading next;
    struct reading last;
};

/* What has risen */

/* One that has fallen was cleared. One that could not be read keeps its last value. */
static uint64_t take_rise(uint64_t *last, uint64_t next) {
    if (next == COUNT_UNKNOWN)
        return 0;

    uint64_t before = TAKE(*last, next);
    return before == COUNT_UNKNOWN ? 0 : next >= before ? next - before : next;
}

/* The driver asks the firmware for these. Where that fails, as during a reset, it gives 0, or leaves a part
 * out of its sum. So only what passes the highest reading is new. */
static uint64_t take_ecc_rises(uint64_t *highest, const uint64_t *next) {
    uint64_t sum = 0;

    for (size_t i = 0; i < ECC_COUNTERS; i++)
        if (highest[i] == COUNT_UNKNOWN || next[i] > highest[i])
            sum = saturating_add(sum, take_rise(&highest[i], next[i]));
    return sum;
}

static uint64_t take_rises(uint64_t *last, const uint64_t *next, size_t count) {
    uint64_t sum = 0;

    for (size_t i = 0; i < count; i++)
        sum = saturating_add(sum, take_rise(&last[i], next[i]));
    return sum;
}

static bool lists(struct text list, struct text component) {
    for (struct text item; text_split(&list, ',', &item);)
        if (text_equal(item, component))
            return true;
    return false;
}

static bool take_failure(struct device_reading *last, const struct device_reading *next) {
    struct text list = text_of(next->unhealthy);
    bool failed = false;

    if (!next->has_health)
        return false;
    for (struct text item; text_split(&list, ',', &item);)
        failed |= last->has_health && item.size > 0 && !lists(text_of(last->unhealthy), item);
    last->has_health = true;
    SET_STRING(last->unhealthy, next->unhealthy);
    return failed;
}

struct rises {
    uint64_t ecc;
    bool failed;
    uint64_t errors[DEVICE_CORES_MAX];
    uint64_t timeouts[DEVICE_CORES_MAX];
};

static struct rises take_device(struct device_reading *last, const struct device_reading *next,
                                uint32_t cores) {
    struct rises rises = {.ecc = take_ecc_rises(last->ecc, next->ecc), .failed = take_failure(last, next)};

    for (uint32_t i = 0; i < cores; i++) {
        rises.errors[i] = take_rises(last->cores[i].errors, next->cores[i].errors, ERROR_COUNTERS);
        rises.timeouts[i] = take_rise(&last->cores[i].timeouts, next->cores[i].timeouts);
        last->cores[i].speed = next->cores[i].speed;
    }
    return rises;
}

/* Whose it is */

static bool find_physical(const struct reading *reading, const struct watched *process,
                          const struct core *core, uint32_t *ret_first) {
    const struct assembly *assembly = &core->tracer->assembly;
    const struct core_clues clues = {
        .device_count = reading->device_count,
        .cores_per_device = reading->cores_per_device,
        .placement = process->producer->placement,
        .cores_used = process->meter_count,
        .nc_idx = core->nc_idx,
        .width = (uint32_t)assembly->physical_cores,
        .device_core = assembly->device_core,
    };

    return core_map_find(&clues, ret_first);
}

/* Returns whether any errors rose. */
static bool add_rises(struct driver_fact *counts, const struct rises *rises, uint32_t first, uint32_t width) {
    uint64_t errors = 0, timeouts = 0;

    /* Both halves of a logical core may count one execution. */
    for (uint32_t i = first; i < first + width; i++) {
        errors = MAX(errors, rises->errors[i]);
        timeouts = MAX(timeouts, rises->timeouts[i]);
    }
    counts->hw_errors = saturating_add(counts->hw_errors, errors);
    counts->timeouts = saturating_add(counts->timeouts, timeouts);
    counts->ecc_uncorrected = saturating_add(counts->ecc_uncorrected, rises->ecc);
    counts->health_failures += rises->failed;
    if (errors == 0 && rises->ecc == 0 && !rises->failed)
        return false;
    counts->rose_ns = clock_ns(CLOCK_REALTIME);
    return true;
}

static bool is_readable(const struct core_reading *core) {
    for (size_t i = 0; i < ERROR_COUNTERS; i++)
        if (core->errors[i] != COUNT_UNKNOWN)
            return true;
    return false;
}

static void report(struct monitor *monitor, const struct watched *process, struct core *core) {
    CLEANUP(buffer_release) struct buffer message = {0};

    put_hardware(&message, core);
    buffer_append_char(&message, '\0');
    if (message.failed)
        return;
    /* The verdict may change, and the timer may have stopped. */
    monitor_ask(monitor);
    recorder_add_errors(&monitor->recorder, &meter_of(core)->recorded, FINDING_HARDWARE_ERROR, message.data);
    LOG(LOG_WARNING, "hardware-error", PRODUCER_PEER(process->producer), "%s", message.data);
}

static bool was_there_at(const struct watched *process, uint64_t time_ns) {
    return !watched_is_import(process) && (!process->ended || process->producer->ledger->since_ns >= time_ns);
}

/* Returns whether any errors rose. What rose since a reading from before the process may be the last job's.
 */
static bool charge(const struct driver *driver, const struct watched *process, const struct core *core,
                   const struct rises *rises, struct driver_fact *counts) {
    const struct reading *reading = &driver->last;
    uint32_t first;

    if (!find_physical(reading, process, core, &first)) {
        counts->gap = reading->device_count > 0 ? DRIVER_GAP_UNMAPPED : DRIVER_GAP_UNREADABLE;
        return false;
    }
    counts->device = first / reading->cores_per_device;
    first %= reading->cores_per_device;

    const struct device_reading *device = &reading->devices[counts->device];
    counts->gap = is_readable(&device->cores[first]) ? DRIVER_GAP_NONE : DRIVER_GAP_UNREADABLE;
    SET_STRING(counts->unhealthy_components, device->unhealthy);
    return process->watched_ns <= driver->last_began_ns &&
           add_rises(counts, &rises[counts->device], first, (uint32_t)core->tracer->assembly.physical_cores);
}

/* A logical core is as slow as its slowest half. Fails only with -ENOMEM. */
static int note_throttling(const struct reading *reading, struct watched *process, const struct core *core,
                           struct interval time) {
    uint32_t first, width = (uint32_t)core->tracer->assembly.physical_cores;
    struct usage_slice slice = {.time = time};
    uint64_t speed = COUNT_UNKNOWN;

    if (!find_physical(reading, process, core, &first))
        return 0;
    for (uint32_t i = first; i < first + width; i++)
        speed =
            MIN(speed,
                reading->devices[i / reading->cores_per_device].cores[i % reading->cores_per_device].speed);
    if (speed == COUNT_UNKNOWN)
        return 0;
    usage_note(&slice.usage, USAGE_THROTTLED, 1 - (double)speed / FULL_SPEED,
               (double)interval_length(time) / NS_PER_SEC);
    return usage_log_add(&process->process.facts.usage, (int32_t)core->nc_idx, &slice);
}

static void share_out(const struct driver *driver, struct watched *process, const struct rises *rises) {
    struct fact_list *facts = &process->process.facts;
    uint64_t now_ns = clock_ns(CLOCK_REALTIME);
    struct meter *meter;

    METER_FOREACH(meter, process) {
        const struct fact *known = fact_list_last(facts, FACT_DRIVER, (int32_t)meter->core.nc_idx);
        struct fact fact = known ? *known : fact_at(FACT_DRIVER, now_ns);
        bool rose = charge(driver, process, &meter->core, rises, &fact.driver);
        int r = note_throttling(&driver->last, process, &meter->core,
                                (struct interval){fact.time.stop_ns, now_ns});

        fact.nc_idx = (int32_t)meter->core.nc_idx;
        fact.time.stop_ns = MAX(fact.time.stop_ns, now_ns);
        if (fact_list_add(facts, &fact) < 0 || r < 0)
            store_count(driver->monitor->timer->store, COUNTER_OUT_OF_RESOURCES);
        else if (rose)
            report(driver->monitor, process, &meter->core);
    }
}

static void take_reading(struct driver *driver) {
    struct reading *last = &driver->last, *next = &driver->next;
    struct rises rises[DEVICES_MAX];

    if (last->cores_per_device != next->cores_per_device)
        *last = *next;
    last->device_count = MAX(last->device_count, next->device_count);
    for (uint32_t i = 0; i < last->device_count; i++)
        rises[i] = take_device(&last->devices[i], &next->devices[i], last->cores_per_device);
    for (struct watched *process = driver->monitor->processes; process; process = process->hh.next)
        if (next->has_driver && process->watched_ns <= driver->next_began_ns &&
            was_there_at(process, driver->last_began_ns))
            share_out(driver, process, rises);
    driver->last_began_ns = driver->next_began_ns;
}

/* When */

static void work(uv_work_t *request) {
    struct driver *driver = CONTAINER_OF(request, struct driver, work);

    sysfs_read(driver->directory, &driver->next);
}

static void after_work(uv_work_t *request, int status) {
    struct driver *driver = CONTAINER_OF(request, struct driver, work);

    (void)status;
    driver->busy = false;
    if (!driver->monitor) {
        free(driver);
        return;
    }
    take_reading(driver);
    driver_poll(driver->monitor);
}

/* At once for a process that is new, to tell its errors from earlier ones, and for the last to end, after
 * which no timer runs. */
static bool is_due(const struct monitor *monitor, uint64_t last_ns) {
    bool any_live = false, any_ended = false;

    for (const struct watched *process = monitor->processes; process; process = process->hh.next) {
        if (!was_there_at(process, last_ns))
            continue;
        if (process->watched_ns > last_ns)
            return true;
        any_live |= !process->ended;
        any_ended |= process->ended;
    }
    return any_live ? saturating_sub(monitor->pass_began_ns, last_ns) >= READ_EVERY_NS : any_ended;
}

void driver_poll(struct monitor *monitor) {
    const char *directory = monitor->timer->store->config->driver_directory;
    struct driver *driver = monitor->driver;

    if (!directory[0] || !monitor->timer->is_open || (driver && driver->busy) ||
        !is_due(monitor, driver ? driver->last_began_ns : 0))
        return;
    if (!driver && !(driver = monitor->driver = calloc(1, sizeof(*driver))))
        return;
    if (!streq(driver->directory, directory))
        driver->last.device_count = driver->last.cores_per_device = 0;
    SET_STRING(driver->directory, monitor->timer->store->config->driver_directory);
    driver->monitor = monitor;
    driver->next_began_ns = clock_ns(CLOCK_MONOTONIC);
    driver->busy = uv_queue_work(monitor->timer->tick.loop, &driver->work, work, after_work) == 0;
}

void driver_close(struct monitor *monitor) {
    struct driver *driver = TAKE_PTR(monitor->driver);

    if (driver && driver->busy)
        driver->monitor = NULL;
    else
        free(driver);
}

/* For snapshots */

static void put_sum(struct json *json, const char *key, const uint64_t *counts, size_t count) {
    uint64_t sum = 0;
    bool any = false;

    for (size_t i = 0; i < count; i++)
        if (counts[i] != COUNT_UNKNOWN) {
            sum = saturating_add(sum, counts[i]);
            any = true;
        }
    if (any)
        json_u64(json, key, sum);
    else
        json_raw(json, key, TEXT("null"));
}

static void put_device(struct json *json, const struct device_reading *device, uint32_t cores) {
    json_object(json, NULL);
    put_sum(json, "ecc_uncorrected", device->ecc, ECC_COUNTERS);
    json_string(json, "unhealthy_components", device->has_health ? device->unhealthy : NULL);
    json_array(json, "hw_errors");
    for (uint32_t i = 0; i < cores; i++)
        put_sum(json, NULL, device->cores[i].errors, ERROR_COUNTERS);
    json_end_array(json);
    json_array(json, "timeouts");
    for (uint32_t i = 0; i < cores; i++)
        put_sum(json, NULL, &device->cores[i].timeouts, 1);
    json_end_array(json);
    json_end_object(json);
}

void driver_to_json(const struct monitor *monitor, struct json *json) {
    const struct reading *reading = monitor->driver ? &monitor->driver->last : NULL;

    if (!reading || reading->device_count == 0)
        return;
    json_array(json, "devices");
    for (uint32_t i = 0; i < reading->device_count; i++)
        put_device(json, &reading->devices[i], reading->cores_per_device);
    json_end_array(json);
}
