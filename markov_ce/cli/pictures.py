"""A picture that a command writes."""

from markov_ce._support.checks import import_extra
from markov_ce._support.files import file_errors, replacing, writable_path
from markov_ce.plots.axes import plain_text


class Picture:
    """It is made before the work, so that a path that will not do is refused at once."""

    def __init__(self, output: str) -> None:
        self._path = writable_path(output, "--output")
        figure = import_extra("matplotlib.figure", "plots", "Drawing").Figure(layout="constrained")
        self._format, self.axes = self._path.suffix[1:].lower(), figure.subplots()
        if self._format not in ("png", "pdf", "svg"):
            raise ValueError(f"{self._path} must end in .png, .pdf or .svg.")

    def relabel(self, xlabel: str | None, ylabel: str | None) -> None:
        """Name the axes. Any note on further lines of a label stays."""
        for axis, label in [(self.axes.xaxis, xlabel), (self.axes.yaxis, ylabel)]:
            if label is not None:
                _, *notes = axis.get_label_text().split("\n")
                axis.set_label_text("\n".join([plain_text(label), *notes]))

    def save(self) -> None:
        with file_errors(self._path), replacing(self._path) as partial:
            self.axes.figure.savefig(partial, format=self._format, dpi=150)
