"""The infrastructure that the floating-point estimators share."""
