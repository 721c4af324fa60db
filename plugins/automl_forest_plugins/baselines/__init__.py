"""Linear models, naive Bayes, nearest neighbours and a kernel machine, all stored as plain arrays."""
