/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/model/fact-table.h"
#include "common/base/clock.h"
#include "daemon/store/facts.h"
#include "tests/unit/unit.h"

#include <sys/mman.h>

static struct fact thread_at(uint32_t tid, uint64_t start_ns, uint64_t stop_ns, struct text stack) {
    struct fact fact = fact_at(FACT_THREAD, start_ns);

    fact.time.stop_ns = stop_ns;
    fact.stack = stack;
    fact.thread.pid = 1;
    fact.thread.tid = tid;
    return fact;
}

static void add(struct fact_list *list, struct fact fact) {
    assert_int_equal(fact_list_add(list, &fact), 0);
}

static void map(struct region *region) {
    static const struct geometry geometry = {2, RING_SIZE_MIN, RING_SIZE_MIN, 0};
    CLEANUP(closep) int fd = region_create(&geometry);

    assert_int_equal(region_map(region, fd, &geometry, PROT_READ | PROT_WRITE), 0);
}

static void send_fact(const struct region *region, struct fact fact) {
    CLEANUP(buffer_release) struct buffer text = {0};

    fact_put(&(struct json){.out = &text}, NULL, &fact);
    region_write_fact(region, buffer_text(&text));
}

TEST(a_frame_cannot_forge_another) {
    CLEANUP(buffer_release) struct buffer stack = {0};
    struct stack_frame frame = {TEXT("f\tx.py\t1\ng"), TEXT("a b.py"), 7};

    assert_true(stack_append(&stack, &frame));

    struct text rest = buffer_text(&stack);
    assert_true(stack_next(&rest, &frame));
    assert_true(text_equal(frame.function, TEXT("f?x.py?1?g")) && text_equal(frame.file, TEXT("a b.py")));
    assert_int_equal(frame.line, 7);
    assert_false(stack_next(&rest, &frame));
}

TEST(reports_may_repeat_and_come_in_any_order) {
    for (uint64_t seed = 0, round = 0; round < 50; round++) {
        CLEANUP(fact_list_release) struct fact_list list = {0};
        uint64_t furthest[8] = {0};

        for (int i = 0; i < 200; i++) {
            uint32_t tid = (uint32_t)random_below(&seed, 8);
            uint64_t stop_ns = 10 + random_below(&seed, 1000);

            add(&list, thread_at(tid, 10, stop_ns, TEXT("f\ta.py\t1\n")));
            furthest[tid] = MAX(furthest[tid], stop_ns);
        }
        assert_int_equal(list.count, 8);
        FACT_FOREACH(fact, &list, FACT_THREAD)
        assert_int_equal(fact->time.stop_ns, furthest[fact->thread.tid]);
    }
}

TEST(readings_of_memory_span_a_long_life) {
    CLEANUP(fact_list_release) struct fact_list list = {0};

    for (uint64_t time_ns = 1; time_ns <= 10000; time_ns++)
        add(&list, fact_at(FACT_MEMORY, time_ns));
    assert_int_equal(list.count, 16);
    assert_int_equal(list.items[0].time.start_ns, 1);
    assert_int_equal(list.items[15].time.start_ns, 10000);
    for (size_t i = 1; i < list.count; i++)
        assert_in_range(list.items[i].time.start_ns - list.items[i - 1].time.start_ns, 1, 10000 / 6);
}

TEST(only_threads_of_the_latest_look_count_as_lost) {
    CLEANUP(fact_list_release) struct fact_list list = {0};

    for (uint32_t tid = 1; tid <= 200; tid++)
        add(&list, thread_at(tid, 1, 1, TEXT("")));
    for (uint32_t tid = 1; tid <= 260; tid++)
        add(&list, thread_at(tid, 2, 2, TEXT("")));
    assert_int_equal(list.count, 256);
    assert_int_equal(list.lost, 4);
    assert_int_equal(fact_list_last(&list, FACT_THREAD, FACT_NO_CORE)->thread.tid, 1);
}

TEST(each_fact_is_read_or_counted) {
    CLEANUP(region_unmap) struct region region = {0};
    static char json[FACT_SIZE_MAX], text[FACT_SIZE_MAX + 1];
    struct fact_reader reader = {0};
    uint64_t seed = 1, sent = 0, read = 0;

    map(&region);
    for (int round = 0; round < 200; round++) {
        for (uint64_t count = random_below(&seed, 60); count > 0; count--, sent++) {
            size_t size = random_below(&seed, 20) == 0 ? sizeof(text) : random_below(&seed, 8000);

            region_write_fact(&region, (struct text){memset(text, (int)(size % 251), size), size});
        }
        for (size_t size; (size = region_read_fact(&region, &reader, json)) > 0; read++)
            assert_memory_equal(json, memset(text, (int)(size % 251), size), size);
        assert_int_equal(read + reader.lost, sent);
    }
    assert_true(read > sent / 4 && reader.lost > sent / 4);
    assert_int_equal(ring_head(&region.costs) + ring_head(&region.cores[0]), 0);
}

TEST(the_daemon_takes_only_what_a_job_may_say) {
    CLEANUP(fact_list_release) struct fact_list list = {0};
    CLEANUP(region_unmap) struct region region = {0};
    struct fact memory = fact_at(FACT_MEMORY, 1);

    map(&region);
    send_fact(&region, fact_at(FACT_DRIVER, 1));
    for (memory.nc_idx = 1; memory.nc_idx <= 2; memory.nc_idx++)
        send_fact(&region, memory);
    region_write_fact(&region, TEXT("{\"kind\":\"exit\",\"status\":\"zero\"}"));
    region_write_fact(&region, TEXT("{\"kind\":"));
    region_write_fact(&region, TEXT("{\"kind\":\"of_a_later_release\"}"));
    assert_int_equal(facts_collect(&region, &(struct fact_reader){0}, &list), 4);
    assert_int_equal(list.count, 1);
    assert_non_null(fact_list_last(&list, FACT_MEMORY, 1));
}

/* Each rank has a main thread and eight workers, 40 frames deep. One worker of the last rank is elsewhere. */
TEST(a_full_host_keeps_the_stack_that_differs) {
    static struct fact_list lists[128];
    CLEANUP(buffer_release) struct buffer common = {0}, rare = {0}, out = {0};
    const uint64_t now_ns = 1800000000 * NS_PER_SEC;
    struct fact_owner owners[ELEMENTSOF(lists)];

    stack_append(&rare, &(struct stack_frame){TEXT("read_shard"), TEXT("data.py"), 88});
    for (uint32_t line = 0; line < 40; line++)
        stack_append(&common,
                     &(struct stack_frame){TEXT("forward"), TEXT("/opt/venv/torch/nn/module.py"), line});
    buffer_append(&rare, buffer_text(&common));
    for (uint32_t rank = 0; rank < ELEMENTSOF(lists); rank++) {
        owners[rank] = (struct fact_owner){rank + 1, &lists[rank]};
        for (uint32_t tid = 1; tid <= 9; tid++)
            add(&lists[rank],
                thread_at(tid, now_ns, now_ns, buffer_text(rank == 127 && tid == 9 ? &rare : &common)));
    }
    fact_table_put(&(struct json){.out = &out}, owners, ELEMENTSOF(owners), 20 * KIB);
    buffer_append_char(&out, '\0');
    assert_in_range(out.size, 20 * KIB, 21 * KIB);
    assert_non_null(
        strstr(out.data, "{\"function\":\"read_shard\",\"file\":\"data.py\",\"line\":88,\"caller\":1}]"));
    assert_non_null(strstr(out.data, "\"producer\":128,\"kind\":\"thread\",\"start_ns\":1800000000000000000,"
                                     "\"pid\":1,\"tid\":1,\"frame\":1}"));
    for (size_t i = 0; i < ELEMENTSOF(lists); i++)
        fact_list_release(&lists[i]);
}

TEST(a_stack_is_rebuilt_from_its_frames_even_in_a_circle) {
    CLEANUP(frame_table_release) struct frame_table table = {0};
    CLEANUP(buffer_release) struct buffer scratch = {0};
    const char *const frames[] = {"{\"function\":\"f\",\"file\":\"a.py\",\"line\":3,\"caller\":2}",
                                  "{\"function\":\"g\",\"file\":\"b.py\",\"line\":4}", "{\"caller\":3}"};
    struct error error;
    struct fact fact;
    uint64_t producer;

    for (size_t i = 0; i < ELEMENTSOF(frames); i++)
        assert_int_equal(frame_table_read(&table, text_of(frames[i]), &error), 0);
    assert_int_equal(
        fact_table_read(TEXT("{\"kind\":\"stack\",\"frame\":1}"), &table, &scratch, &producer, &fact, &error),
        1);
    assert_true(text_equal(fact.stack, TEXT("f\ta.py\t3\ng\tb.py\t4\n")));
    assert_int_equal(
        fact_table_read(TEXT("{\"kind\":\"stack\",\"frame\":3}"), &table, &scratch, &producer, &fact, &error),
        1);
    assert_int_equal(fact.stack.size, STACK_FRAMES_MAX * strlen("\t\t0\n"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_frame_cannot_forge_another),
        cmocka_unit_test(reports_may_repeat_and_come_in_any_order),
        cmocka_unit_test(readings_of_memory_span_a_long_life),
        cmocka_unit_test(only_threads_of_the_latest_look_count_as_lost),
        cmocka_unit_test(each_fact_is_read_or_counted),
        cmocka_unit_test(the_daemon_takes_only_what_a_job_may_say),
        cmocka_unit_test(a_full_host_keeps_the_stack_that_differs),
        cmocka_unit_test(a_stack_is_rebuilt_from_its_frames_even_in_a_circle),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
