"""The coverage and the width of prediction intervals on the regression development tables.

python benchmarks/intervals.py DATA RECORD [--coverage 0.9]

The model is the blend of version 0.1.0's starts, from the RECORD of record.py, so nothing is trained.
The interval score (Winkler's) is the width plus a penalty for each miss. It and the width are given as shares of
those of a conformal interval with one width for all rows.
"""

import argparse

import numpy as np
from candidates import by_hand
from judge import blend
from record import development_tables
from tables import summary

from automl_forest.model.intervals import interval, learn_errors


def interval_score(y, low, high, coverage):
    return np.mean(high - low + 2 / (1 - coverage) * np.abs(y - y.clip(low, high)))


def by_fifth(is_covered, prediction):
    return [is_covered[rows].mean() for rows in np.array_split(np.argsort(prediction), 5)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("record")
    parser.add_argument("--coverage", type=float, default=0.9)
    options = parser.parse_args()
    coverage, widths, scores = options.coverage, [], []
    print("| Table | Test rows | Covered, % | Worst fifth, % | With one width, % | Width | Interval score |")
    for table in development_tables(options.data, options.record):
        recorded = [table.load(start) for start in by_hand(table.size)] if table.task == "regression" else []
        if not any(recorded):
            continue
        stack, output = blend(table, list(filter(None, recorded)))
        data, y, prediction = table.prepared.data, table.test.y[:, 0], output[:, 0]
        [errors] = learn_errors(data, stack.oof)
        low, high = interval(errors, table.test.table.values, prediction, coverage).T
        radius = np.quantile(np.abs(data.y - stack.oof), coverage)
        plain = interval_score(y, prediction - radius, prediction + radius, coverage)
        widths.append(np.mean(high - low) / (2 * radius))
        scores.append(interval_score(y, low, high, coverage) / plain)
        ours, theirs = (low <= y) & (y <= high), np.abs(y - prediction) <= radius
        shares = ours.mean(), min(by_fifth(ours, prediction)), min(by_fifth(theirs, prediction))
        cells = [f"{100 * share:.1f}" for share in shares]
        print("|", " | ".join([table.name, f"{len(y):,}", *cells, f"{widths[-1]:.2f}", f"{scores[-1]:.2f}"]), "|")
    print(f"Width: {summary(widths)}\nInterval score: {summary(scores)}")


if __name__ == "__main__":
    main()
