"""Fitting by gradient descent: the first weights, the step, the loop and its history."""
