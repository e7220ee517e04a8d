"""Training of classifiers, multilabel ones included."""
