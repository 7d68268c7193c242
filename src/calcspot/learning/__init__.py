"""Feature selection and SVM search."""
