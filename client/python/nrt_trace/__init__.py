# SPDX-License-Identifier: Apache-2.0
"""Names the parts of your own code in nrt-trace's recordings, and reads recordings as rows.

    with nrt_trace.span("load_batch"):
        batch = next(loader)

    pandas.DataFrame(nrt_trace.spans(since="5m"))
"""

from ._marks import Span, mark, span, step
from ._rows import Report, Row, TraceError, TraceWarning, diagnose, events, executions, history, spans

__all__ = [
    "Report",
    "Row",
    "Span",
    "TraceError",
    "TraceWarning",
    "diagnose",
    "events",
    "executions",
    "history",
    "mark",
    "span",
    "spans",
    "step",
]
__version__ = "1.2.0"
