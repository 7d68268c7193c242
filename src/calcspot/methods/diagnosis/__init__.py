"""What all diagnosing methods share: regions, safe thresholds, answers, and the words for their measured rates."""
