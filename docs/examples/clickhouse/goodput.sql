-- SPDX-License-Identifier: Apache-2.0
-- Each job's goodput
WITH work AS (
    SELECT process, nc_idx, model, min(start_s) AS first_s, max(start_s + seconds) AS last_s,
           sum(executions - timeouts) * median((collectives_us + barrier_us + compute_us + copies_us + allocation_us
               + switch_us + runtime_us + marks_us + code_us) / executions) / 1e6 AS work_s
    FROM file('host=*/date=*/rollups-v1-*.csv.zst', CSVWithNames) GROUP BY ALL
), lives AS (
    SELECT process, job_id, uid, namespace, restart, nullIf(max(began_ns), 0) / 1e9 AS began_s,
           max(ready_ns - began_ns) / 1e9 AS rise_s, nullIf(max(ended_ns), 0) / 1e9 AS ended_s
    FROM file('host=*/date=*/processes-v1-*.jsonl.zst', JSONEachRow, 'process Int64, job_id String, uid Int64,
        namespace String, restart Int32, began_ns Int64, ready_ns Int64, ended_ns Int64') GROUP BY ALL
), attempts AS (
    SELECT job_id, uid, namespace, restart, uniqExact(process, nc_idx) AS n, sum(work_s) / n AS own_s,
           max(rise_s) AS up_s, min(coalesce(began_s, toFloat64(first_s))) AS from_s, max(coalesce(ended_s, toFloat64(last_s))) AS to_s
    FROM work JOIN lives USING (process) GROUP BY job_id, uid, namespace, restart
)
SELECT job_id, uid, namespace, max(n) AS cores, max(to_s) - min(from_s) AS seconds, sum(own_s) AS productive_s,
       sum(up_s) AS startup_s, seconds - sum(to_s - from_s) AS restart_s, productive_s / seconds AS goodput
FROM attempts GROUP BY job_id, uid, namespace ORDER BY goodput
SETTINGS schema_inference_hints = 'job_id String', use_hive_partitioning = 0
