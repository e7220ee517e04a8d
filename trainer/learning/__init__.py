"""Training of models that go on learning on the device."""
