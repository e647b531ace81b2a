from dataclasses import replace

import numpy as np
import pytest

from relaxdet.boxes import as_boxes, iou
from relaxdet.detectors.regionlets import boosting
from relaxdet.detectors.regionlets.boosting import Boosting, boost, rejection_floors
from relaxdet.detectors.regionlets.cascade import STAGE, Cascade
from relaxdet.detectors.regionlets.detector import RegionletsDetector
from relaxdet.detectors.regionlets.mining import Bank, Quota, Samples, draw_by_hardness, mine
from relaxdet.detectors.regionlets.splits import fit_learner
from relaxdet.features.pools import Descriptor, grid, make_pool
from relaxdet.features.scene import Scene
from relaxdet.labelled import Labelled


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def random_cascade(rng, floor=-0.5):
    shape = 2, 12, 3
    return Cascade(
        rng.integers(64, size=(*shape, 7), dtype=np.uint16),
        rng.integers(256, size=(*shape, 7), dtype=np.uint8),
        rng.normal(size=(*shape, 8)).astype(np.float32),
        np.full((2, 12 // STAGE), floor, np.float32),
    )


def leaf(row, features, cuts):
    node = 0
    while node < 7:
        node = 2 * node + (2 if row[features[node]] > cuts[node] else 1)
    return node - 7


def leaves(cascade, rows):
    """(boxes, classes, learners, members)."""
    trees = list(zip(cascade.features.reshape(-1, 7), cascade.cuts.reshape(-1, 7), strict=True))
    return np.reshape([leaf(row, *tree) for row in rows for tree in trees], (-1, *cascade.cuts.shape[:3]))


@pytest.mark.parametrize("member", [None, 1])
@pytest.mark.parametrize("floor", [-np.inf, -0.5])
def test_equation_11_sums_the_votes_unless_a_stage_rejects(rng, member, floor):
    cascade, rows = random_cascade(rng, floor), rng.integers(256, size=(50, 64), dtype=np.uint8)
    votes = (np.eye(8)[leaves(cascade, rows)] * cascade.votes).sum(axis=4)
    running = (votes.mean(axis=3) if member is None else votes[..., member]).cumsum(axis=2)
    passed = (running[..., STAGE - 1 :: STAGE] >= floor).all(axis=2)
    assert passed.any() and passed.all() == (floor == -np.inf)
    expected, class_ids = np.where(passed, running[..., -1], -np.inf), rng.integers(2, size=50)
    assert np.allclose(cascade.scores(rows, member), expected, atol=1e-5)
    assert np.allclose(cascade.scores(rows, member, class_ids), expected[range(50), class_ids], atol=1e-5)


def test_codes_and_training_bins_are_the_leaves(rng):
    cascade, rows = random_cascade(rng), rng.integers(256, size=(300, 64), dtype=np.uint8)
    expected, class_ids = leaves(cascade, rows), rng.integers(2, size=300)
    assert np.array_equal(
        cascade.codes(rows, class_ids, 5), expected[range(300), class_ids, :5].swapaxes(1, 2)
    )
    bins, columns = np.empty(300, np.uint8), boosting._transposed(rows, np.arange(300))
    boosting._sort_into_bins(columns, cascade.features[1, 2, 0], cascade.cuts[1, 2, 0], bins)
    assert np.array_equal(bins, expected[:, 1, 2, 0])


def fit(drawn, positive, table):
    """The learner and each sample's bin. The regions drawn are 5, 6 and 7 of a descriptor."""
    features, cuts = np.zeros(7, np.uint16), np.zeros(7, np.uint8)
    fit_learner(drawn, np.where(positive, 1, -1).astype(np.float32), np.arange(5, 8), table, features, cuts)
    rows = np.pad(np.hstack(drawn), ((0, 0), (5 * 32, 0)))
    return features, cuts, np.array([leaf(row, features, cuts) for row in rows])


def test_equation_10_quantises_one_feature_into_eight_even_bins(rng):
    drawn = rng.integers(256, size=(3, 1600, 32), dtype=np.uint8)
    features, cuts, bins = fit(drawn, drawn[1, :, 9] > 150, table=True)
    assert set(features) == {6 * 32 + 9}
    assert np.array_equal(bins, np.searchsorted(np.sort(cuts), drawn[1, :, 9]))
    assert np.abs(np.bincount(bins, minlength=8) - 200).max() < 1600 / 12  # Edges lie on 32 levels.


def test_a_tree_finds_a_rule_on_three_features(rng):
    drawn = rng.choice(np.array([40, 200], np.uint8), (3, 800, 32))
    positive = (drawn[0, :, 3] > 99) & (drawn[1, :, 31] < 99) & (drawn[2, :, 0] > 99)
    _, _, bins = fit(drawn, positive, table=False)
    assert not set(bins[positive]) & set(bins[~positive])


def test_draws_follow_the_weights(rng):
    weights, signs = (rng.random(90) ** 4).astype(np.float32), rng.choice(np.float32([-1, 1]), 90)
    weights[::3] = 0
    chosen, signed = boosting._draw(weights, signs, 500, 0.37)
    counts = np.bincount(chosen, signed * signs[chosen], 90)
    assert counts.sum() == 500 and not counts[::3].any()
    assert np.abs(counts - 500 * weights / weights.sum()).max() < 1


def test_gathering_equals_indexing(rng):
    bank, rows = rng.integers(256, size=(9, 256), dtype=np.uint8), np.array([7, 0, 7])
    regions = np.array([6, 7, 0, 1, 4])
    drawn = boosting._gather(bank, rows, regions, np.empty(999, np.uint8))
    assert np.array_equal(drawn, bank.reshape(9, 8, 32)[rows][:, regions].swapaxes(0, 1))


@pytest.mark.parametrize(
    "blend", [np.eye(8, dtype=np.float32), boosting._table_blend()], ids=["tree", "table"]
)
def test_votes_are_half_the_log_odds_and_weights_are_logistic(rng, blend):
    bins, signs = rng.integers(7, size=99, dtype=np.uint8), rng.choice(np.float32([-1, 1]), 99)
    importance, odds = rng.uniform(0.5, 2, (2, 99)).astype(np.float32)
    weights, votes = importance / (1 + odds), np.empty(8, np.float32)
    plus, minus = (
        blend @ np.bincount(bins, weights * (signs == s), 8) + 0.01 * weights.sum() for s in (1, -1)
    )
    expected = 0.3 * np.log(plus / minus) / 2
    expected_weights = importance / (1 + odds * np.exp(signs * expected[bins]))
    boosting._vote(bins, signs, importance, blend, 0.3, votes, odds, weights)
    assert np.allclose(votes, expected, atol=1e-5) and np.allclose(weights, expected_weights, atol=1e-5)


def problem(rng, count=1200):
    bank = rng.integers(256, size=(count, 128), dtype=np.uint8)
    return bank, bank[:, 5].astype(int) + bank[:, 100] > 330


def boosted(bank, positive, table=False):
    rows, plan = np.arange(len(bank)), Boosting(32, 2, table, draws=512, regions=4)
    return boost(bank, rows, positive, rows % 2, np.ones(len(rows)), plan, np.random.default_rng(0))


@pytest.mark.parametrize("table", [False, True], ids=["trees", "tables"])
def test_boosting_generalises_and_rejects_early(rng, table):
    cascade, (bank, positive) = boosted(*problem(rng), table), problem(rng)
    scores = cascade.scores(bank)[:, 0]
    assert ((scores > 0) == positive).mean() > 0.92
    assert np.isinf(scores[positive]).mean() < 0.02 and np.isinf(scores[~positive]).mean() > 0.4


def test_a_member_learns_nothing_from_its_own_fold(rng):
    bank, positive = problem(rng)
    before = boosted(bank, positive)
    bank[::2] = 255 - bank[::2]
    after = boosted(bank, positive)
    assert np.array_equal(before.votes[:, :, 0], after.votes[:, :, 0])
    assert not np.array_equal(before.votes[:, :, 1], after.votes[:, :, 1])


def test_a_class_without_positives_rejects_everything(rng):
    bank, positive = problem(rng, 50)
    assert np.isneginf(boosted(bank, positive & False).scores(bank)).all()


def test_floors_lose_no_more_than_asked(rng):
    paths = rng.normal(size=(1, 5000))
    assert 0.02 < (paths < rejection_floors(paths, 0.05)).mean() <= 0.05


def test_batches_and_the_screen_do_not_change_a_score(rng):
    scene = Scene(rng.integers(256, size=(80, 80, 3), dtype=np.uint8))
    descriptor = Descriptor((make_pool(24, grid(0, 2)), make_pool(24, grid(1, 5))))
    corners = rng.uniform(0, 50, (4000, 2))
    boxes = as_boxes(np.hstack([corners, corners + rng.uniform(8, 30, (4000, 2))]))
    detector = RegionletsDetector(descriptor, random_cascade(rng, -np.inf))
    expected = detector.cascade.scores(descriptor.read(scene, boxes))
    assert np.array_equal(detector.score_table(scene, boxes), expected)
    screened = replace(detector, screen_learners=4).score_table(scene, boxes)
    kept = np.isfinite(screened[:, 0])
    assert kept.sum() == 3000 and np.array_equal(screened[kept], expected[kept])


class BoxesAsFeatures:
    def read(self, scene, boxes):
        return boxes


def test_mining_takes_no_sample_from_difficult_objects_or_crowds(rng):
    truth = as_boxes([[10, 10, 50, 50], [100, 10, 140, 50], [0, 100, 200, 200]])
    flags = np.array([False, True, True]), np.array([False, False, True])
    labelled = Labelled(Scene(np.zeros((200, 200, 3), "u1")), truth, np.zeros(3, int), *flags, 0, 0, rng)
    proposals = as_boxes([[x, y, x + 40, y + 40] for x in range(0, 161, 10) for y in range(0, 161, 10)])
    samples = mine(labelled, proposals, BoxesAsFeatures(), None, Quota(np.array([20]), 0.01, 0.65, 0.4))
    positives, negatives = (samples.features[samples.verdicts[:, 0] == verdict] for verdict in (1, -1))
    assert len(positives) > 15 and iou(positives, truth[:1]).min() >= 0.65
    assert len(negatives) > 20 and iou(negatives, truth).max() < 0.4 and negatives[:, 1].max() < 100


def test_a_draw_favours_the_hard_and_its_rarities_count_the_whole(rng):
    hardness = np.repeat([0, 0.01, 1], [40_000, 9000, 1000])
    rows, rarity = draw_by_hardness(hardness, 1000, rng)
    assert np.histogram(rows, [0, 40_000, 49_000, 50_000])[0] == pytest.approx([160, 102, 738], rel=0.25)
    assert rarity.sum() == pytest.approx(50_000, rel=0.15)


class FixedScores:
    def __init__(self, scores):
        self.scores = lambda *_: scores


def test_the_working_set_keeps_a_hard_negative_after_it_is_learned(rng):
    bank = Bank(2000, 64, 2)
    verdicts = np.repeat(np.int8([[1, 1], [0, 0], [-1, -1]]), [10, 90, 2000], axis=0)
    bank.extend([Samples(np.zeros((2100, 64), np.uint8), verdicts, np.ones(2100), 0)])
    hard = np.arange(100, 150)
    fooled = np.where(np.isin(np.arange(2000), hard), 5, -20).astype(np.float32)
    for scores in (fooled, np.full(2000, -20, np.float32)):
        rows, weights = bank.working_set(1, FixedScores(scores), 80, rng)
        assert bank.count == 2000 and {*range(10), *hard} <= set(rows)
        assert not set(range(10, 100)) & set(rows)
        # 20 of the 100 draws are spread over 1,900 negatives, so an easy one stands for 95.
        assert (weights[rows < 150] == 1).all() and weights[rows >= 150] == pytest.approx(95**0.5, rel=1e-3)


def test_a_bank_on_disk_boosts_the_same_cascade(rng):
    features, positive = problem(rng)
    bank = Bank(2000, features.shape[1], 1, on_disk=True)
    bank.extend([Samples(features, np.int8(positive[:, None]), np.ones(len(features)), 0)])
    assert np.array_equal(boosted(bank.features, positive).votes, boosted(features, positive).votes)
