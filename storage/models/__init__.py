"""The models: topics, patterns, the click model, word vectors and the delivery plan."""
