"""LUSI with a domain predicate: inside a box of BMI and glucose, it must expect as many fast
progressions as the training rows show. The label is derived: a progression above the median."""

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split

import geotiny

patients = load_diabetes(scaled=False)
bmi, glucose = (patients.feature_names.index(name) for name in ("bmi", "s6"))
progression = np.where(patients.target > np.median(patients.target), "fast", "slow")
X, X_test, y, y_test = train_test_split(patients.data, progression, train_size=60, random_state=0)

box = geotiny.Region({bmi: (28, None), glucose: (90, None)})
for name, predicates in (("no predicate", ()), ("with the box", ("constant", box))):
    lusi = geotiny.LUSI(predicates).fit(X, y)
    print(f"{name}: {lusi.score(X_test, y_test):.1%} of {len(y_test)} unseen patients")

print("Wrote", geotiny.export(lusi, "c", name="diabetes"))
