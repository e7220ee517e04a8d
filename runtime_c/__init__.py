"""The device runtime (C headers) and its host binding."""
