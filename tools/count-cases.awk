# SPDX-License-Identifier: Apache-2.0
# Adds up the cases in the logs of cmocka and pytest.
/^\[ +OK \]/ { count["passed"]++ }
/^\[ +FAILED +\] .*[0-9]+ test\(s\)/ { count["failed"] += $(NF - 3) }
/^[0-9]+ (passed|failed|skipped|errors?).* in [0-9.]+s/ {
    for (i = 2; i <= NF; i++)
        if (match($i, /^(passed|failed|skipped|error)/))
            count[substr($i, 1, RLENGTH)] += $(i - 1)
}
END {
    printf "%d passed, %d failed", count["passed"], count["failed"] + count["error"]
    print count["skipped"] ? ", " count["skipped"] " skipped" : ""
}
