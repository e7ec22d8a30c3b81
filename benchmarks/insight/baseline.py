"""pallium's method, from its description. Where it needs imports, it is given Pal's."""

import posixpath
import re

from pal.index.kinds import Kind, kind_of

DAY = 86_400


def neighbours(replay, path):
    counts = replay.raw_counts(path)
    return sorted(counts, key=lambda other: (-counts[other], other))


def stem(path):
    return re.sub(r"^test_|(_test|\.test|\.spec|Tests?)$", "", posixpath.splitext(posixpath.basename(path))[0])


def tests(replay, path, every_test):
    """Those that share its stem, then those that import it, then those in its folder."""
    importers, folder, own = set(replay.links.importers(path)), posixpath.dirname(path), stem(path)
    ties = {test: (stem(test) == own, test in importers, posixpath.dirname(test) == folder) for test in every_test}
    return sorted(sorted(test for test in ties if any(ties[test])), key=ties.get, reverse=True)


def is_test(path):
    return kind_of(path) == Kind.TEST


def risk(replay, path):
    commits, now = replay.by_name[path], replay.earlier[-1].at
    recent, is_fresh = (
        sum(now - each.at < 30 * DAY for each in commits),
        any(now - each.at < 14 * DAY for each in commits),
    )
    authors = len({each.author for each in commits})
    return len(commits) + 3 * recent + 2 * min(len(replay.raw_counts(path)), 10) + min(authors, 5) + 2 * is_fresh
