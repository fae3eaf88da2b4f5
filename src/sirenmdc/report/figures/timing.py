"""Figure 2: time for a fit and for a call, against the number of events."""

import numpy as np
import pandas as pd

from sirenmdc.choices import Method
from sirenmdc.report.figures import Plot, line, logarithmic, panels
from sirenmdc.report.story import Story


def timing_plot(story: Story) -> Plot | None:
    if story.bench is None:
        return None
    table = pd.DataFrame(story.bench._asdict()).dropna(subset="call_s")
    table = table[table.method.isin(list(Method))]
    if table.empty:
        return None
    figure, (fit, call) = panels((6.5, 6), (2, 1), right=0.3, between=(0, 0.3), sharex=True)
    for index, (method, marker) in enumerate(zip(Method, "os^", strict=True)):
        if len(rows := table[table.method == method]):
            fit.plot(rows.n_events, rows.fit_s, **line(index), marker=marker, label=method.value)
            call.plot(rows.n_events, 1e3 * rows.call_s, **line(index), marker=marker)
    if table.fit_s.isna().all():
        fit.set_ylim(1, 10)
    fit.set(yscale="log", ylabel="a whole fit [s]")
    call.set(xscale="log", yscale="log", xlabel="events", ylabel="one call [ms]")
    for axes in fit, call:
        low, high = np.log10(axes.get_ylim())
        axes.set_ylim(10 ** np.floor(low), 10 ** np.ceil(high))
    low, high = np.log10(call.get_xlim())
    call.set_xlim(10 ** np.floor(low), 10 ** np.ceil(high))
    logarithmic(call.xaxis, call.yaxis, fit.yaxis)
    fit.legend()
    return Plot(figure, table)
