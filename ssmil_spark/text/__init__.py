"""From text to features: words, vocabulary and the sentence encoder."""
