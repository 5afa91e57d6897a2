"""A trained model: its options, training, prediction and storage, on either engine."""
