import json

import numpy as np
import pandas as pd
import pytest

import pgmbridge as pb


@pytest.fixture
def asia(tmp_path):
    pb.catalog.asia().sample(600, seed=0).to_csv(path := tmp_path / "asia.csv", index=False)
    return path


def test_penguins_are_learned_and_each_type_is_told(command, shared_data, tmp_path):
    penguins, output = shared_data / "other" / "tabular" / "penguins.csv", tmp_path / "model.pgmb"
    status, printed, _ = command("learn", penguins, "--kind", "spn", "-o", output, "--seed", 0)
    lines = dict(line.split(maxsplit=1) for line in printed.splitlines()[:8])
    assert (status, lines["sex"], lines["bill_depth_mm"]) == (0, "discrete: 'female', 'male'", "continuous")
    assert pb.load(output).query("species", given={"body_mass_g": 5600, "bill_depth_mm": 15})["Gentoo"] > 0.95
    status, printed, _ = command("learn", penguins, "--kind", "bn", "-o", output)
    assert (status, "Cut into ranges" in printed, len(pb.load(output).variables["flipper_length_mm"].states)) == (
        0,
        True,
        4,
    )
    assert command("learn", penguins, "--kind", "bn", "--bins", 3, "--valid", penguins, "-o", output)[0] == 0
    assert len(pb.load(output).variables["body_mass_g"].states) == 3


@pytest.mark.parametrize(
    "options", ["bn", "bn --method chow-liu", "mn", "fg", "spn --method bmm", "spn --method learnspn", "rbm --hidden 3"]
)
def test_every_kind_can_be_learned(command, asia, options):
    output = asia.with_name("model.pgmb")
    status, printed, _ = command("learn", asia, "--kind", *options.split(), "-o", output, "--seed", 0, "--json")
    report, model = json.loads(printed), pb.load(output)
    assert (status, report["rows"], report["kind"], model.kind) == (0, 600, options.split()[0], options.split()[0])
    assert report["columns"]["xray"] == {"type": "discrete", "states": ["no", "yes"]}
    assert model.log_prob(pb.load_data(asia)).mean() > -2.8


def test_a_given_model_keeps_its_structure(command, asia):
    output = asia.with_name("fitted.bif")
    assert command("learn", asia, asia, "--model", "asia", "-o", output)[0] == 0
    assert pb.load(output).parents == pb.catalog.asia().parents
    assert pb.load(output).query("smoke")["yes"] == pytest.approx((pb.load_data(asia)["smoke"] == "yes").mean())


def test_an_identifier_is_refused_until_it_is_ignored(command, tmp_path):
    (path := tmp_path / "people.csv").write_text("name;kids\n" + "".join(f"p{i};{i % 3}\n" for i in range(60)))
    status, _, errors = command("learn", path, "-o", tmp_path / "m.pgmb")
    assert (status, "--ignore 'name'" in errors) == (1, True)
    status, printed, _ = command("learn", path, "-o", tmp_path / "m.pgmb", "--ignore", "name", "--type", "kids=count")
    assert (status, printed.splitlines()[0]) == (0, "kids  count")


@pytest.mark.parametrize(
    ("output", "message"), [("asia.csv", "holds the data"), ("no/m.pgmb", "no folder"), ("m.bif", "cannot hold")]
)
def test_an_unusable_output_is_refused_and_the_data_are_kept(command, asia, output, message):
    before = asia.read_bytes()
    status, _, errors = command("learn", asia, "-o", asia.parent / output)
    assert (status, message in errors, asia.read_bytes()) == (1, True, before)


def test_measurements_are_cut_for_a_network_and_held_out_rows_compare_kinds(command, tmp_path):
    rng = np.random.default_rng(0)
    age = rng.integers(18, 80, 600)
    rare = ["x"] * 590 + list("abcdefghij")
    pd.DataFrame({"age": age, "old": age + rng.normal(0, 9, 600) > 50, "rare": rare}).to_csv(
        path := tmp_path / "people.csv", index=False
    )

    def report(*options):
        status, printed, errors = command("learn", path, *options, "-o", tmp_path / "m.pgmb", "--test", 0.25, "--json")
        assert status == 0, errors
        return json.loads(printed)

    spn, bn = report("--bins", 4, "--seed", 1), report("--kind", "bn", "--seed", 2)
    assert (bn["rows"], bn["columns"], len(bn["columns"]["age"]["states"])) == (450, spn["columns"], 4)
    assert bn["test"] == pytest.approx(spn["test"], abs=0.25)
    assert not pb.load(tmp_path / "m.pgmb").independent("age", "old")
    assert report("--model", tmp_path / "m.pgmb")["train"] == pytest.approx(bn["train"], abs=0.01)


@pytest.mark.parametrize("share", [0, 1, 20, -0.5, 0.0001])
def test_a_share_that_leaves_no_rows_is_refused(command, asia, share):
    status, _, errors = command("learn", asia, f"--test={share}", "-o", asia.with_name("m.pgmb"))
    assert (status, "share such as" in errors) == (1, True)


def test_a_test_file_is_scored_and_not_learned_from(command, asia):
    (rows := pb.catalog.asia().sample(50, seed=1)).to_csv(test := asia.with_name("test.csv"), index=False)
    output = asia.with_name("m.pgmb")
    report = json.loads(command("learn", asia, "--kind", "bn", "--test", test, "-o", output, "--json")[1])
    assert (report["rows"], report["test"]) == (600, pytest.approx(pb.load(output).log_prob(rows).mean()))
