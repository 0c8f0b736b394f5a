-- SPDX-License-Identifier: Apache-2.0
-- Each job's goodput
WITH work AS (
    SELECT process, nc_idx, model, min(start_s) AS first_s, max(start_s + seconds) AS last_s,
           sum(executions - timeouts) * median((collectives_us + barrier_us + compute_us + copies_us + allocation_us
               + switch_us + runtime_us + marks_us + code_us) / executions) / 1e6 AS work_s
    FROM read_csv('host=*/date=*/rollups-v1-*.csv.zst', types = {'job_id': 'VARCHAR'}) GROUP BY ALL
), lives AS (
    SELECT process, job_id, uid, namespace, restart, nullif(max(began_ns), 0) / 1e9 AS began_s,
           max(ready_ns - began_ns) / 1e9 AS startup_s, nullif(max(ended_ns), 0) / 1e9 AS ended_s
    FROM read_json('host=*/date=*/processes-v1-*.jsonl.zst', columns = {process: 'INT8', job_id: 'TEXT', uid: 'INT8',
        namespace: 'TEXT', restart: 'INT', began_ns: 'INT8', ready_ns: 'INT8', ended_ns: 'INT8'}) GROUP BY ALL
), attempts AS (
    SELECT job_id, uid, namespace, restart, count(DISTINCT (process, nc_idx)) AS n, sum(work_s) / n AS own_s,
           max(startup_s) AS up_s, min(coalesce(began_s, first_s)) AS from_s, max(coalesce(ended_s, last_s)) AS to_s
    FROM work JOIN lives USING (process) GROUP BY job_id, uid, namespace, restart
)
SELECT job_id, uid, namespace, max(n) AS cores, max(to_s) - min(from_s) AS seconds, sum(own_s) AS productive_s,
       sum(up_s) AS startup_s, seconds - sum(to_s - from_s) AS restart_s, productive_s / seconds AS goodput
FROM attempts GROUP BY job_id, uid, namespace ORDER BY goodput
