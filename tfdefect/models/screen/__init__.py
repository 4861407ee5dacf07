"""The screen: a frozen encoder with a memory of what is ordinary and, given labels, heads trained for the verdict."""
