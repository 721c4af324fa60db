"""Every threshold of the search's policy, in one place."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class SearchSettings:
    """The defaults are what users get. An ablation passes other values as ``search_settings``."""

    # The budget
    member_share: float = 0.2
    """Of all the work that the time limit allows, what one member should take."""
    most_cores_per_member: int = 8
    """Past this many cores, more members run side by side and each does not get longer."""
    nominal_work: float = 240.0
    """The core-seconds that size the members when only trials are counted."""
    timeout_share: float = 0.35
    """A fit is killed after this share of the time limit or twice its own time, if that is more, and the grace."""
    timeout_grace: float = 2.0
    usable_time: float = 0.9
    """Of the time that is left, what plans may count on."""
    shortest_fit: float = 0.05
    most_overrun: float = 1.5
    """A fit may take this many times its expected cost, up to this many shares of the time."""
    ample_time: float = 8.0
    most_lengthening: float = 2.0
    """A start that would fit that many times into a fit's share is lengthened, up to this many times."""
    sampled_beyond: float = 2.0
    """A member whose fit is expected to take this many shares gets a sample of the rows."""

    # The folds, by the table's cells for each core-second
    usual_folds: int = 5
    light_load: float = 2_500
    light_folds: int = 8
    heavy_load: float = 100_000
    heavy_folds: int = 3
    huge_load: float = 300_000
    holdout_rows: int = 50_000
    """A huge table of at least this many rows gets one held-out part, of at most about this size."""

    # Costs
    stage_width: int = 16
    """About how many features a stage adds."""
    overhead_seconds: float = 0.25
    overhead_share: float = 0.1
    """Both are added to a fit's cost when ranking, the share being of a fit's time, so that cheap is not everything."""
    quick_share: float = 0.1
    """A member is quick if its fit takes less than this share of a fit's time."""
    fewest_sampled_rows: int = 2_000
    ample_sampled_rows: int = 20_000
    """A sample that time forces must have this many rows or half the table, or it would add nothing."""

    # What to try next
    opening_share: float = 0.35
    """The share of the budget in which the portfolio goes first."""
    favourite_promise: float = 0.5
    """No trial may take the time of a start with this much promise."""
    trials_per_start: int = 2
    """After the opening."""
    most_draws: int = 12
    """How often a trial is drawn again if it is known or cannot be afforded. With 0 there are no trials."""
    last_draws: int = 5
    """Before it gives up for good, the search makes this many times as many."""
    lengthening: float = 3.0
    """A trial that trains its parent longer takes this many times as long."""
    reseeded_share: float = 0.2
    """A member with this share of the blend may be trained again with another seed."""
    redrawn_share: float = 0.35
    """A change of parameters draws one of them anew, and this share of the others."""
    random_trials: int = 5
    """Before Optuna's sampler starts to model the results."""
    sampler_memory: int = 300
    """It learns from at most this many trials, so that a draw costs no more in a long search."""
    most_failures: int = 3
    """The strikes at which a learner or stage is given up. A timeout is as many; a success, a credit of as many."""

    # How much is under way
    members_per_slot: int = 3
    members_per_step: int = 4
    queued_tasks: int = 2
    queued_per_slot: float = 0.25
    """Together, the tasks that wait so that a worker which finishes need not."""
    window_share: float = 1 / 6
    smallest_window: int = 4
    largest_window: int = 64
    """A counted search keeps up to that share of its trials under way, within these bounds, whatever the executor."""

    # The run folder
    records_per_second: float = 5.0
    records_at_once: int = 100
    """Past this rate a timed search stores only members that joined a pool or failed: each write takes some 15 ms."""

    # Pruning
    fewest_members: int = 3
    """With fewer, the blend says little about what is worth trying."""
    mixes: tuple[float, ...] = (0.1, 0.3, 0.6)
    """The shares at which a member is mixed into the blend to measure its gain."""
    hopeless_loss: float = 6.0
    """A start that does not help the blend, and is this many percent worse alone, is dropped after a fold."""
    telling_rows: int = 1_000
    """A smaller fold is noisier, and that margin widens to match."""
    shortest_cut: float = 0.5
    """Of its first fold's time, what the other folds of a learner that trains in steps may be cut to."""

    # The ensemble
    pool_size: int = 24
    """The candidates that a layer keeps, unless more of them count in the model."""
    corrects: bool = True
    blend_interval: float = 16.0
    """A timed search waits this many times a blend's duration before the next."""
    final_blend_margin: float = 2.0
    """Training stops this many times a blend's duration before the limit."""

    # Upper layers
    layers_open_at: float = 0.6
    """The share of the budget before which none opens."""
    fewest_stacked_rows: int = 2_000
    most_sources: int = 8
    """The members whose predictions an upper layer reads."""
    residual_cost: float = 0.25
    """A member of a residual layer stops early, after about this share of what it would take in the first."""
    modest_gain: float = 0.01
    """A residual layer that claims a smaller share of the loss is kept without an audit: it cannot flatter much."""
    layer_chances: int = 6
    """A layer that is unproven after this many members gets no more trials."""
    audit_cost: float = 0.8
    """An audit fits the leaders of two layers again, on fewer and smaller folds: this share of the leaders' time."""
    audits_to_open: float = 4.0
    audits_to_begin: float = 1.5
    """The time that must be left, in audits, to open a layer that is not residual and to begin any audit."""
