"""The files that a program writes. Building a task and grading it read and compare them in the same way."""
