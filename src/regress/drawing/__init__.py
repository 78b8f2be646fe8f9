"""Arrays in, matplotlib axes out, so that any result can draw itself."""

from regress.drawing.canvas import Axes, Figure

__all__ = ["Axes", "Figure"]
