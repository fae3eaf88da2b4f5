"""Figure 5: H(z) / (1 + z) with its 68% band, above its precision."""

from sirenmdc.models.curves import REDSHIFTS
from sirenmdc.report.figures import MODEL_LINE, Numbers, Plot, line, panels
from sirenmdc.report.statistics import Band, hubble_figures
from sirenmdc.report.story import Story, cut_label


def hubble_plot(story: Story) -> Plot | None:
    if not story.pooled:
        return None
    figure, (top, bottom) = panels((6.5, 6), (2, 1), sharex=True, height_ratios=(3, 2))
    numbers = Numbers()
    stretch = 1 + REDSHIFTS
    bottom.axvspan(0.7, 1.8, color="black", alpha=0.06, linewidth=0)
    for index, (cut, curves) in enumerate(story.curves.items()):
        band, style, figures = (
            Band.of(curves["hubble"]),
            line(index),
            hubble_figures(curves["hubble"]),
        )
        low, median, high = (values / stretch for values in band)
        top.plot(REDSHIFTS, median, **style, label=cut_label(cut))
        top.fill_between(REDSHIFTS, low, high, facecolor=style["color"], alpha=0.25)
        best, mean = figures["best_hubble"], figures["mean_hubble_precision"]
        words = f"{best['precision']:.2%} at z = {best['z']:.2f}; mean {mean:.1%}"
        if mean > 1.001 * best["precision"]:
            bottom.plot(best["z"], 100 * best["precision"], "o", color=style["color"], markersize=5)
        else:
            words = f"{mean:.1%} at every redshift"
        bottom.plot(REDSHIFTS, 100 * band.precision, **style, label=words)
        numbers.add("H/(1+z)", cut_label(cut), x=REDSHIFTS, y=median, low=low, high=high)
        numbers.add("precision", cut_label(cut), x=REDSHIFTS, y=band.precision)
    if story.truth:
        true = story.true_curves["hubble"] / stretch
        top.plot(REDSHIFTS, true, **MODEL_LINE, label="truth")
        numbers.add("H/(1+z)", "truth", x=REDSHIFTS, y=true)
    top.set_ylabel(r"$H(z)\,/\,(1+z)$ [km/s/Mpc]")
    top.legend(loc="upper center")
    bottom.set(xlabel="redshift $z$", ylabel="precision on $H(z)$ [%]", xlim=REDSHIFTS[[0, -1]])
    bottom.set_ylim(0, None)
    bottom.legend(loc="upper right")
    return numbers.with_figure(figure)
