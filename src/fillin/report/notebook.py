"""A figure that shows itself in a notebook. Importing this module loads Matplotlib."""

import io

from matplotlib.figure import Figure


class NotebookFigure(Figure):
    """Jupyter draws a plain `Figure` only after pyplot has been used."""

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()
