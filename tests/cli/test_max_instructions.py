import json

import numpy as np
from synthetic_data import make_blobs


def test_train_prints_a_cost_within_the_limit(run_cli):
    np.savetxt("data.csv", np.c_[make_blobs(90)], "%g", ",", header="a,b,c,d,e,label", comments="")
    output = run_cli("train data.csv --method tree --max-instructions 900 --target uno --jobs 1")
    cost = json.loads(run_cli("info --json").out)["max_instructions"]
    assert cost <= 900
    assert f"at most {cost} cycles a prediction on avr" in output.out
    assert "--max-instructions" in run_cli("train data.csv --max-instructions 0", 1).err
