-- SPDX-License-Identifier: Apache-2.0
-- The slowest ranks
SELECT extract(_path, 'host=([^/]*)') AS host, job_id, rank,
       sum(compute_us + copies_us + allocation_us + switch_us + runtime_us + marks_us + code_us) / sum(executions) AS own_us
FROM file('host=*/date=*/rollups-v1-*.csv.zst', CSVWithNames)
GROUP BY ALL ORDER BY own_us DESC LIMIT 10
SETTINGS schema_inference_hints = 'job_id String', use_hive_partitioning = 0
