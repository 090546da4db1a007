"""One entry point for each rule, `run(task)`, and the processes that call them."""
