"""Which ad is best: features, the click predictor, the policies, the decision and its reasons."""
