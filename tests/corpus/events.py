# SPDX-License-Identifier: Apache-2.0
"""The events that libnrt would record of what one rank did."""

from functools import cache
from hashlib import blake2b
from operator import itemgetter

from engine import LATENCY, NEVER, Drain, Load, Work

UNIX_TIME = 1_790_000_000 * 10**9
DMA = dict(nrt_tensor_write="dmem_buf_copyin", nrt_tensor_read="dmem_buf_copyout")


def epoch(job, rank):
    """When the job began, by the clock of the rank's host."""
    return UNIX_TIME + int(job.clock_offsets[job.host_of(rank)])


@cache
def model_keys(name):
    """As in libnrt, a model's id is a hash of its name."""
    number = int.from_bytes(blake2b(name.encode(), digest_size=6).digest(), "big") + 1
    return f'"model_id":{number},"model_name":"{name}"'


def wait_of(job, it, idle):
    """When the host begins to wait for an execution, if it was busy until `idle`, and when that wait ends."""
    begin = max(it.launch + LATENCY, idle + 400)
    return begin, it.end + LATENCY if it.end < NEVER else begin + job.timeout


class Core:
    """A logical core's ring. An entry is (when it was recorded, type, phase, span, thread, data, timestamp)."""

    def __init__(self, capture, rank, view):
        job = self.job = capture.job
        self.rank, self.view, self.entries, self.spans = rank, view, [], 0
        self.epoch, self.gid, self.models = epoch(job, rank), view.gid(job, rank), {}
        self.worker, self.at_once = 1 if job.queue else 0, job.device_events == "at once"
        self.device_clocks = [10**9 + (int(job.name) + 31 * rank + 17 * n) ** 3 % 10**13 for n in range(job.physical)]
        self.record(capture.ranks[rank], capture.errors.get(rank, NEVER))
        self.entries.sort(key=itemgetter(0))

    def record(self, played, first_error):
        job, rank = self.job, self.rank
        for operation, begin, end in played.calls:
            self.call(operation, begin, end)
        # The counter is the process's, so its cores take turns, and it need not have begun with this job's loop.
        first = (rank // job.cores * 7919 + int(job.name)) % 500 * (int(job.name) % 3) + rank % job.cores
        idle = played.executions[0].call - LATENCY if played.executions else NEVER
        for index, it in enumerate(played.executions):
            self.execute(it, first + index * job.cores, idle, it.step >= first_error)
            idle = it.done
        if job.queue:
            self.idle(idle, NEVER)
        if job.marks and rank % job.cores == 0:
            for step, time in enumerate(played.step_begins[1:], 1):
                self.entries.append((time + 1, "mark", "instant", step, 0, f'"name":"step","step":{step}', time + 1))

    def model(self, graph):
        if graph.name not in self.models:
            self.models[graph.name] = model_keys(self.view.name(self.job, self.rank, graph))
        return self.models[graph.name]

    def span(self, name, begin, end, data, thread=0, stop_data=""):
        span = self.spans = self.spans + 1
        self.entries.append((begin, name, "start", span, thread, data, begin))
        self.entries.append((end, name, "stop", span, thread, stop_data, end))

    def idle(self, begin, end):
        if end > begin:
            self.span("nrt_async_sema_wait", begin, end, '"available_request_slots":1,"has_work":false', 1)

    def call(self, operation, begin, end):
        """The operation is None where the host waited for room in its queue."""
        kind, blocks_in = type(operation), self.job.blocks_in
        if kind is Work:
            self.copy(operation, begin, end)
        elif kind is Load:
            self.load(operation, begin, end)
        elif operation is None and blocks_in == "nrt_async_sema_wait":
            self.span(blocks_in, begin, end, '"available_request_slots":0,"has_work":true')
        elif (kind is Drain or operation is None) and blocks_in == "nrt_tensor_read" and end > begin + LATENCY:
            self.span(blocks_in, begin, end, '"tensor_id":1,"size":4096')
            data = '"tensor_id":1,"pending_reader_count":0,"pending_writer_count":1'
            self.span("tensor_block_while_exec", begin + 500, end - 2000, data)

    def copy(self, work, begin, end):
        self.span(work.call, begin + 100, end - 100, f'"tensor_id":{self.spans},"size":{work.size}')
        if self.job.detailed or work.call == "nrt_tensor_read":
            data = f'"mem_type":"TONGA_DRAM","mem_handle":{self.spans},"offset":0,"size":{work.size}'
            self.span(DMA[work.call], begin + 300, end - 300, data)

    def load(self, load, begin, end):
        model = self.model(load.graph)
        self.span("nrt_load", begin + 100, begin + load.time - 100, "", stop_data=model)
        if load.scope:
            data = f'"g_device_id":{self.gid},"g_device_count":{self.view.world(self.job)}'
            self.span("nrt_load_collectives", begin + load.time, end - 100, data, stop_data=model)

    def execute(self, it, exec_id, idle, has_error):
        job, model = self.job, self.model(it.graph)
        ids, (waits, end) = f'"exec_id":{exec_id},{model}', wait_of(job, it, idle)
        if job.queue:
            self.idle(idle + 200, it.call + 100)
        else:
            self.span("nrt_execute", it.call, end + 3 * LATENCY, model)
            if job.detailed:
                self.span("kmgr_exec_core", it.call + 200, end + 3 * LATENCY - 200, model)
        self.submit(it, exec_id, ids, idle)
        if waits < NEVER:
            self.span("kbl_exec_wait", waits, end, ids, self.worker)
            self.report(it, exec_id, model, end)
            self.span("kbl_exec_post", end + 200, end + 2 * LATENCY, ids, self.worker)
        if has_error and it.end < NEVER:
            data = f'"device_core_idx":{self.device_core(0)},"exec_id":{exec_id},'
            self.instant("numerical_err", end + LATENCY, f'{data}"nc_timestamp_ns":{self.device_time(it.end)},{model}')

    def submit(self, it, exec_id, ids, idle):
        job = self.job
        thread = self.worker if job.worker_submits else 0
        begin = max(it.call, idle if thread else 0) + 400
        if job.host_barrier and it.graph.barrier:
            data = f'"peer_id":0,"exec_id":{exec_id},"nec_dev_id":{self.rank % job.per_host}'
            self.span("enc_barrier", begin + 200, it.launch - 2000, data)
            if job.host_barrier == "before pre":
                begin = it.launch - 1500
        self.span("kbl_exec_pre", begin, it.launch + 1000, ids, thread)
        if job.detailed:
            self.span("nrt_model_submit", it.launch - 1000, it.launch, self.model(it.graph), thread)

    def device_core(self, physical):
        return (self.job.first_core + self.rank % self.job.per_host) * self.job.physical + physical

    def device_time(self, time, physical=0):
        return int(time) + self.device_clocks[physical]

    def device_spans(self, it, exec_id, model):
        """Each is (type, begin, end, the data before the device's time, the data after it, physical core)."""
        job = self.job
        barrier = it.graph.barrier and job.barrier
        begin = it.released if barrier == "before" else it.begin
        named = "," + model if job.device_has_model_id else ""
        for n in range(job.physical):
            data = f'"device_core_idx":{self.device_core(n)},"exec_id":{exec_id},'
            yield "nc_exec_running", begin + 700 * n, it.end - 900 * n, data, named, n
        if barrier:
            yield "cc_exec_barrier", it.begin + 1000, it.released - 1000, "", "," + model, 0
        after = f',"exec_id":{exec_id},"algorithm":"Ring"'
        for op, (arrival, leave) in enumerate(it.collectives):
            yield "cc_running", arrival, leave, f'"gid":{self.gid},"op_id":{op},', after, 0

    def report(self, it, exec_id, model, end):
        """What the device did, which the host learns when the execution completes or fails."""
        job, recorded, failed, at_once = self.job, end + LATENCY, it.end == NEVER, self.at_once
        if failed and not job.failure_reports and not at_once:
            return
        add, thread = self.entries.append, self.worker
        for name, begin, stop, before, after, physical in self.device_spans(it, exec_id, model):
            span, clock = self.spans + 1, self.device_clocks[physical]
            self.spans = span
            stop = end if stop == NEVER and job.failure_reports == "spans" else stop
            if begin < NEVER:
                data = f'{before}"nc_timestamp_ns":{int(begin) + clock}{after}'
                add((begin if at_once else recorded, name, "start", span, thread, data, begin))
                if stop < NEVER:
                    data = f'"nc_timestamp_ns":{int(stop) + clock}'
                    add((stop if at_once else recorded, name, "stop", span, thread, data, stop))
        if not failed:
            self.sync(exec_id, recorded + 100)

    def instant(self, name, time, data):
        self.spans += 1
        self.entries.append((time, name, "instant", self.spans, self.worker, data, time))

    def sync(self, exec_id, time):
        for clock in self.device_clocks[:: 1 if exec_id % 3 else -1]:
            times = f'"nc_timestamp_ns":{int(time) + clock},"cpu_timestamp_ns":{self.epoch + int(time)}'
            self.instant("timestamp_sync_point", time, f'"exec_id":{exec_id},{times}')

    def lines(self, since, until, pid, has_gid, tail):
        """What was recorded between two times, as JSON objects that end with the keys in `tail`."""
        nc_idx, zero = self.rank % self.job.cores, self.epoch
        base, local, starts, lines = nc_idx << 50, 0, {}, []
        gid = self.gid if has_gid and self.view.world(self.job) > 1 else -1
        threads = [f',"thread_id":{pid + 2 * nc_idx + thread},"worker_gid":{gid},"data":{{' for thread in (0, 1)]
        core = f',"nc_idx":{nc_idx},"nc_local_id":'
        for recorded, name, phase, span, thread, data, time in self.entries:
            if recorded > until:
                break
            if name == "mark":
                ids = f'{span},"nc_idx":{nc_idx},"tracking_id":{span}'
            else:
                local += 1
                number = str(base + local)
                ids = f'{number}{core}{local if base else number},"tracking_id":{starts.setdefault(span, number)}'
            if recorded >= since:
                lines.append(
                    f'{{"event_type":"{name}","phase":"{phase}","id":{ids}{threads[thread]}{data}}},'
                    f'"timestamp_ns":{zero + int(time)}{tail}}}'
                )
        return lines
