"""A motor can have several faults at once. The readings are generated, not measured."""

import numpy as np

import geotiny

rng = np.random.default_rng(0)
faults = (rng.random((600, 3)) < 0.3).astype(int)  # overheated, unbalanced, overloaded
effects = [[25, 0, 0.3], [3, 4, 0.2], [8, 0.5, 2.5]]  # on temperature, vibration and current
readings = [45, 2, 3] + faults @ effects + rng.normal(size=(600, 3)) * [4, 0.6, 0.4]

classifier = geotiny.GeotinyClassifier().fit(readings[:400], faults[:400])
right = np.mean(classifier.predict(readings[400:]) == faults[400:])
print(f"{right:.1%} of the labels of 200 unseen rows are right")
print("Hot and shaking:", classifier.predict([[72, 6, 3.4]])[0])

# In C, motor_predict returns one bit a label: (motor_predict(row) >> MOTOR_CLASS_1) & 1.
print("Wrote", classifier.export("c", name="motor"))
