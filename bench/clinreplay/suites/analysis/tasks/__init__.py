"""From a workflow and patients to a task: its question, data package, reference and wrong twins."""
