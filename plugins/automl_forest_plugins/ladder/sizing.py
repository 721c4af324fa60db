"""The default settings of a fit, which the search also needs to predict its cost."""


def usual_hidden(n_features: int) -> tuple[int, ...]:
    width = min(max(4 * n_features, 96), 512)
    return width, width // 2, width // 2


def usual_noise(n_features: int) -> float:
    """A narrow table has less to spare, so it bears less noise."""
    return 0.3 if n_features >= 100 else 0.15


def usual_steps(n_rows: int, batch_size: int) -> int:
    return min(max(20 * n_rows // batch_size, 500), 12_000)
