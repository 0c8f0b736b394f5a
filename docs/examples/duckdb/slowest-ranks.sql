-- SPDX-License-Identifier: Apache-2.0
-- The slowest ranks
SELECT host, job_id, rank,
       sum(compute_us + copies_us + allocation_us + switch_us + runtime_us + marks_us + code_us) / sum(executions) AS own_us
FROM read_csv('host=*/date=*/rollups-v1-*.csv.zst', hive_partitioning = true, types = {'job_id': 'VARCHAR'})
GROUP BY ALL ORDER BY own_us DESC LIMIT 10
