"""The chart of docs/performance.md."""

import matplotlib
from matplotlib.figure import Figure

OURS, PEER, INK = "#1f6feb", "#afb8c1", "#24292f"


def draw(path, signed, approvals, floor, macs):
    """Write an SVG at `path` and a PNG beside it. Times are microseconds by contender."""
    matplotlib.rcParams.update({"svg.hashsalt": "answerseal", "font.size": 10, "text.color": INK})
    figure = Figure(figsize=(7.5, 6), layout="constrained")
    heights = [len(signed) + 1, len(approvals), len(macs)]
    top, middle, bottom = figure.subplots(3, height_ratios=heights)
    _panel(top, "Signed tokens (Ed25519)", signed)
    _panel(middle, "Signed approvals, hashing the call too", approvals)
    middle.set_xlim(top.get_xlim())
    _panel(bottom, "MAC tokens, on their own scale", macs)
    top.vlines(floor, -0.9, len(signed) - 0.5, INK, linestyles="dashed", linewidth=0.9)
    top.annotate(f" bare libsodium, {floor:.1f}", (floor, -0.6), fontsize=9)
    top.set_ylim(len(signed) - 0.4, -1.1)
    bottom.set_xlabel(
        "Microseconds from token text to a checked binding and expiry (less is better)"
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
    figure.savefig(path.with_suffix(".png"), dpi=130)


def _panel(axes, title, times):
    names = sorted(times, key=times.get)
    colours = [OURS if name.startswith("answerseal") else PEER for name in names]
    bars = axes.barh(names, [times[name] for name in names], height=0.68, color=colours)
    axes.bar_label(bars, fmt="%.1f", padding=4)
    axes.set_title(title, loc="left", fontsize=11, fontweight="bold")
    axes.set_xlim(0, max(times.values()) * 1.1)
    axes.invert_yaxis()
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)
